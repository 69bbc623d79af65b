"""An Arrow file that is mapped into memory, so that a reader pays only for the pages that it touches."""

import ctypes
import mmap
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import pyarrow as pa

from trustguard.files import replacing

_ROWS_FOR_ONE_READ = 4_000
"""Reading one scattered page takes about as long as reading this many rows in a run."""


@dataclass(frozen=True, eq=False)
class MappedBatch:
    batch: pa.RecordBatch
    file: pa.Buffer | None = None
    """None for a batch that is only in memory."""

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """None if the file is missing or damaged."""
        try:
            with pa.memory_map(str(path)) as source:
                file = source.read_buffer()
            _advise(file, scattered=True)
            return cls(pa.ipc.open_file(file).get_batch(0), file)
        except (OSError, pa.ArrowException):
            return None

    def write(self, path: Path) -> None:
        with (
            replacing(path) as scratch,
            pa.OSFile(str(scratch), "wb") as sink,
            pa.ipc.new_file(sink, self.batch.schema) as writer,
        ):
            writer.write_batch(self.batch)

    def expect(self, reads: int | None) -> None:
        """Say how many places are about to be read, or None for a whole column.

        By itself the system reads megabytes around each place, and so most of a file for a few rows.
        """
        if self.file is not None:
            few = reads is not None and reads * _ROWS_FOR_ONE_READ < self.batch.num_rows
            _advise(self.file, scattered=few)


def _advise(file: pa.Buffer, *, scattered: bool) -> None:
    """Python's own `mmap` could do this, but would hold a descriptor open for each file."""
    if hasattr(mmap, "MADV_RANDOM"):
        advice = mmap.MADV_RANDOM if scattered else mmap.MADV_NORMAL
        _c_library().madvise(ctypes.c_void_p(file.address), ctypes.c_size_t(file.size), advice)


@cache
def _c_library() -> ctypes.CDLL:
    return ctypes.CDLL(None)
