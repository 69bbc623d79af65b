"""The errors that every door (page, command, Python) shows to the user as they are."""

from trustguard.data.masking import masked_text


class InputError(ValueError):
    """Something the user gave us cannot be used. The message names the cause and the remedy."""

    def __init__(self, *parts: object) -> None:
        # A message may quote a cell, and may be logged.
        super().__init__(*(masked_text(part) if isinstance(part, str) else part for part in parts))


class Unavailable(InputError):
    """The workspace's storage is stopped, locked, damaged or gone, or a library cannot be loaded.

    It is shown like any InputError, but says nothing about what the user gave. Code that draws a
    conclusion from an InputError must let this one pass.
    """
