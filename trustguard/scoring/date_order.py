"""Telling a trained model how a file writes 03/04/2024."""

from dataclasses import replace

from trustguard.models.bundle import Bundle


def with_day_first(model: Bundle, day_first: bool | None) -> Bundle:
    """The same model and version, reading such dates as the user says. None leaves it as it was trained."""
    if day_first in (None, model.schema.day_first):
        return model
    return replace(model, features=replace(model.features, schema=replace(model.schema, day_first=day_first)))
