"""Passing rows between tasks: each sender writes one file, which holds a batch for each receiver."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from trustguard.files import replacing

_BUFFER_BYTES = 1_000_000
"""Unbuffered, each column of each batch is a system call."""


def send(path: Path, rows: pl.DataFrame, receivers: NDArray[np.integer], count: int) -> None:
    """Rows keep their order within each of the `count` batches."""
    order = np.argsort(receivers.astype(np.min_scalar_type(count)), kind="stable")
    ends = np.bincount(receivers, minlength=count).cumsum()
    table = rows[order].to_arrow()
    batch = pa.record_batch([column.combine_chunks() for column in table.columns], schema=table.schema)
    # A retried task may run beside its first attempt.
    with (
        replacing(path, durable=False) as scratch,
        pa.output_stream(str(scratch), buffer_size=_BUFFER_BYTES) as stream,
        pa.ipc.new_file(stream, table.schema) as writer,
    ):
        for start, end in zip([0, *ends], ends, strict=False):
            writer.write_batch(batch.slice(start, end - start))


def receive(paths: Iterable[Path], receiver: int) -> pl.DataFrame:
    batches = []
    for path in paths:
        with pa.OSFile(str(path)) as file:
            batches.append(pa.ipc.open_file(file).get_batch(receiver))
    return pl.DataFrame(pa.Table.from_batches(batches).combine_chunks())
