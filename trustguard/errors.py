"""The error that every door (page, command, Python) shows to the user as it is."""


class InputError(ValueError):
    """Something the user gave us cannot be used. The message names the cause and the remedy."""
