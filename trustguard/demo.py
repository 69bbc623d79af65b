"""The demo workspace's simulated traffic and model. `python -m trustguard.demo` rebuilds the model."""

import polars as pl

from trustguard.data.simulation.mobile_money import simulate, simulated_schema
from trustguard.shipped import DEMO_MODEL

_ROWS, _SEED = 120_000, 7


def demo_transactions() -> pl.DataFrame:
    return simulate(_ROWS, seed=_SEED)


def rebuild_demo_model() -> None:
    from trustguard.models.card_text import card_text
    from trustguard.models.training import train

    # The demo's desk replays the last days of this traffic, so its model must not have learnt from them.
    bundle = train(demo_transactions(), schema=simulated_schema(), refit=False, entities=())
    bundle.save(DEMO_MODEL)
    print(card_text(bundle))


if __name__ == "__main__":
    rebuild_demo_model()
