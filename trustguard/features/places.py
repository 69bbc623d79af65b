"""Distances: from home, from the last payment, and the speed that it would take to get from there."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trustguard.data.schema import Role, Schema
from trustguard.features.evidence import differs_by_size
from trustguard.features.feature import Feature, Unit
from trustguard.features.history import HOUR, PREFIX

PLACE, HOME = (Role.LATITUDE, Role.LONGITUDE), (Role.HOME_LATITUDE, Role.HOME_LONGITUDE)
_EARTH_KM = 6371
_MIN_TRAVEL_SECONDS = 60

Point = tuple[pl.Expr, pl.Expr]
Degrees = NDArray[np.floating]


def is_on_the_globe(north: Degrees, east: Degrees) -> NDArray[np.bool_]:
    """Systems write 0, 0 for an unknown place."""
    return (abs(north) <= 90) & (abs(east) <= 180) & ((north != 0) | (east != 0))


def home_features(schema: Schema) -> Iterator[Feature]:
    if schema.has(*PLACE, *HOME):
        away = _distance(_point(schema, PLACE), _point(schema, HOME), both_given=True)
        yield Feature("from_home", "Distance from home", Unit.KM, away, "it was made {} from home")


def travel_features(schema: Schema) -> Iterator[Feature]:
    here = _point(schema, PLACE)
    last, usual = (
        (pl.col(f"{PREFIX}{which}_latitude"), pl.col(f"{PREFIX}{which}_longitude"))
        for which in ("last", "usual")
    )
    nowhere = "the account has no earlier place to compare"
    moved = _distance(here, last)
    yield Feature(
        "from_last_place",
        "Distance from the last payment",
        Unit.KM,
        moved,
        "it was made {} from the account's last payment",
        nowhere,
    )
    yield Feature(
        "travel_speed",
        "Speed since the last payment",
        Unit.SPEED,
        moved / (pl.col(f"{PREFIX}since_last_place").clip(_MIN_TRAVEL_SECONDS) / HOUR),
        "getting here from the last payment would take {}",
        nowhere,
    )
    yield Feature(
        "from_usual_place",
        "Distance from the account's usual area",
        Unit.KM,
        _distance(here, usual),
        "it was made {} from where the account usually pays",
        nowhere,
    )


def idle_distances(features: Iterable[Feature], values: pl.DataFrame, labels: pl.Series | None) -> set[str]:
    """Those in which frauds are like the other rows. Trees would fit their noise."""
    if labels is None or not labels.sum():
        return set()
    names = [feature.name for feature in features if feature.unit in (Unit.KM, Unit.SPEED)]
    return {name for name in names if not differs_by_size(values[name], labels.eq_missing(1).to_numpy())}


def _point(schema: Schema, roles: tuple[Role, Role]) -> Point:
    north, east = (pl.col(schema[role]).cast(pl.Float64) for role in roles)
    return north, east


def _distance(one: Point, other: Point, *, both_given: bool = False) -> pl.Expr:
    """`one` is as a row gave it, and may be no real place. So may `other`, with `both_given`."""
    # As a Polars expression this has a hundred steps, which cost a single payment ten times as much.
    return pl.map_batches([*one, *other], partial(_kilometres, both_given), pl.Float64, is_elementwise=True)


def _kilometres(both_given: bool, coordinates: Sequence[pl.Series]) -> pl.Series:
    """Along the globe, by the haversine formula."""
    degrees = [cells.to_numpy() for cells in coordinates]
    real = is_on_the_globe(*degrees[:2])
    if both_given:
        real &= is_on_the_globe(*degrees[2:])
    north, east, other_north, other_east = map(np.radians, degrees)
    with np.errstate(invalid="ignore"):
        across = np.sin((east - other_east) / 2) ** 2 * np.cos(north) * np.cos(other_north)
        half_chord = np.sqrt(np.sin((north - other_north) / 2) ** 2 + across)
    kilometres = (2 * _EARTH_KM * np.arcsin(np.minimum(half_chord, 1))).round(1)
    return pl.Series(np.where(real, kilometres, np.nan), nan_to_null=True)
