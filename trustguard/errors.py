"""The errors that every door (page, command, Python) shows to the user as they are."""


class InputError(ValueError):
    """Something the user gave us cannot be used. The message names the cause and the remedy."""


class Unavailable(InputError):
    """The workspace cannot be used at present: its database is stopped, locked, damaged or gone.

    It is shown like any InputError, but says nothing about what the user gave. Code that draws a
    conclusion from an InputError must let this one pass.
    """
