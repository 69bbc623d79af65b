"""Giving freed memory back to the system, for a process that runs for months."""

import ctypes
import sys

_trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None


def release_freed_memory() -> None:
    """Call it after a large piece of work. Linux's allocator would keep each thread's peak for good."""
    if _trim:
        _trim(0)
