"""How long work tells its caller where it is."""

from typing import Protocol


class Progress(Protocol):
    def __call__(self, stage: str, fraction: float | None = None, /, **figures: float) -> None:
        """`fraction` is how much of this stage is done; `figures` are one point of a live curve."""


def silent(stage: str, fraction: float | None = None, /, **figures: float) -> None:
    """The default for callers who do not watch."""
