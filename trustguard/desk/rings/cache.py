"""The latest surveys, kept in memory, so that a large history is not read again for every page."""

import threading
import time
from collections import OrderedDict
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from trustguard.desk.rings.survey import Survey, survey_of
from trustguard.ledger.snapshot import Snapshot

SMALL_ROWS = 300_000
"""Up to here a survey takes well under a second, and is always up to date."""
_REST = 20
"""A larger one is repeated only after this many times its own length, and in the background."""
_KEPT = 6


class StillSurveying(Exception):
    """The first survey of a large history has not finished."""


@dataclass(frozen=True)
class _Made:
    survey: Survey | None
    state: tuple[int, int]
    good_until: float


@dataclass
class _Entry:
    made: _Made | None = None
    making: Future[_Made] | None = None


_entries: OrderedDict[object, _Entry] = OrderedDict()
_lock, _worker = threading.Lock(), ThreadPoolExecutor(1, "survey")


def cached_survey(history: Snapshot, until: float | None, *, wait: bool) -> Survey | None:
    """Without `wait`, it raises StillSurveying if a large history has had no survey yet."""
    key = history.workspace.folder, history.product.name, history.schema, until
    rows = sum(part.rows for part in history.parts)
    state = history.product.revision, rows
    with _lock:
        entry = _entries[key] = _entries.pop(key, _Entry())
        if len(_entries) > _KEPT:
            _entries.popitem(last=False)
        if entry.making and entry.making.done():
            finished, entry.making = entry.making, None
            entry.made = finished.result()
        made = entry.made
        if made and made.state == state:
            return made.survey
        if rows > SMALL_ROWS and not entry.making and not (made and time.monotonic() < made.good_until):
            entry.making = _worker.submit(_make, history, until, state)
        making = entry.making
    if rows <= SMALL_ROWS:
        made = entry.made = _make(history, until, state)
    elif made is None and making and wait:
        made = making.result()
    if made is None:
        raise StillSurveying
    return made.survey


def _make(history: Snapshot, until: float | None, state: tuple[int, int]) -> _Made:
    start = time.monotonic()
    survey = survey_of(history, until)
    return _Made(survey, state, time.monotonic() + _REST * (time.monotonic() - start))
