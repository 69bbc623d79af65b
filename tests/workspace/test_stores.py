from dataclasses import replace

import polars as pl
import pytest

from trustguard.data.schema import Column, Kind, Role, Schema
from trustguard.errors import InputError
from trustguard.workspace import datasets, registry
from trustguard.workspace.folder import own_workspace


def change(operation, *arguments, **settings):
    with own_workspace().writing() as connection:
        return operation(connection, *arguments, **settings)


def kept_model(name):
    return change(registry.add, registry.write(own_workspace(), name, name.encode(), product="bank"))


def test_a_dataset_comes_back_as_it_went_in_until_it_is_removed():
    workspace, frame = own_workspace(), pl.DataFrame({"account": ["007", None], "amount": [1.5, 2.0]})
    schema = Schema((Column("account", Role.ACCOUNT, Kind.TEXT), Column("amount", Role.AMOUNT, Kind.NUMBER)))
    dataset = datasets.write(workspace, "../March [1]", frame, schema)
    assert datasets.listed(workspace) == []

    change(datasets.add, dataset)
    assert datasets.listed(workspace) == [dataset]
    assert dataset.read().equals(frame)

    change(datasets.update, replace(dataset, schema=replace(schema, currency="PKR")))
    assert datasets.get(workspace, dataset.id).schema.currency == "PKR"

    change(datasets.remove, dataset)
    with pytest.raises(InputError, match="no longer"):
        datasets.get(workspace, dataset.id)


def test_rolling_back_walks_the_promotions_in_reverse():
    models = [kept_model(name) for name in "abc"]
    assert registry.live(own_workspace()) == []
    for model in models:
        change(registry.promote, model.id, actor="owner")
    for expected in (models[1], models[0]):
        assert change(registry.roll_back, "bank") == expected.id
        assert registry.live(own_workspace()) == [expected]
    with pytest.raises(InputError, match="No other model"):
        change(registry.roll_back, "bank")
    steps = registry.history(own_workspace(), "bank")
    assert [bool(step.rolled_back_at) for step in steps] == [True, True, False]


def test_the_live_model_stays_and_numbers_are_never_used_twice():
    first, second = kept_model("a"), kept_model("b")
    change(registry.promote, first.id, actor="owner")
    with pytest.raises(InputError, match="live model"):
        change(registry.remove, first)
    change(registry.remove, second)
    kept_model("c")
    assert [(model.number, model.path.read_bytes()) for model in registry.listed(own_workspace())] == [
        (3, b"c"),
        (1, b"a"),
    ]
