import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="session")
def noise():
    random = np.random.default_rng(0)
    inputs = {f"x{number}": random.normal(size=3000) for number in range(6)}
    return pl.DataFrame(inputs | {"is_fraud": (random.random(3000) < 0.04).astype(int)})
