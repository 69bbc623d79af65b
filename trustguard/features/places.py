"""Distances: from home, from the last payment, and the speed that it would take to get from there."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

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
Degrees = TypeVar("Degrees", pl.Expr, NDArray[np.float64])


def is_on_the_globe(north: Degrees, east: Degrees) -> Any:
    """Systems write 0, 0 for an unknown place."""
    return (abs(north) <= 90) & (abs(east) <= 180) & ((north != 0) | (east != 0))


def home_features(schema: Schema) -> Iterator[Feature]:
    if schema.has(*PLACE, *HOME):
        away = _distance(_point(schema, PLACE), _point(schema, HOME))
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
    real = is_on_the_globe(north, east)
    return pl.when(real).then(north), pl.when(real).then(east)


def _distance(one: Point, other: Point) -> pl.Expr:
    """Kilometres along the globe, by the haversine formula."""
    (north, east), (other_north, other_east) = ([side.radians() for side in each] for each in (one, other))
    across = ((east - other_east) / 2).sin() ** 2 * north.cos() * other_north.cos()
    half_chord = (((north - other_north) / 2).sin() ** 2 + across).sqrt()
    return (2 * _EARTH_KM * half_chord.clip(0, 1).arcsin()).round(1)
