"""Telling a trained model how a file writes 03/04/2024."""

from dataclasses import replace

from trustguard.models.bundle import Bundle


def with_day_first(model: Bundle, day_first: bool | None) -> Bundle:
    """The same model and version, reading such dates as the user says. None leaves it as it was trained."""
    if day_first is None:
        return model
    return replace(model, features=replace(model.features, schema=model.schema.with_day_first(day_first)))
