"""Bytes as Spark's rows.

Spark spends its time per cell, so tables cross it as opaque bytes. It hands Python 10,000 rows at once whatever
their size, so the bytes are cut into small fragments.
"""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

FRAGMENT_BYTES = 4096
FILES_SCHEMA = "folder string, file string, data binary"


def cut(data: bytes | pa.Buffer) -> pa.Array:
    ends = pa.array([*range(0, len(data), FRAGMENT_BYTES), len(data)], pa.int32())
    return pa.Array.from_buffers(pa.binary(), len(ends) - 1, [None, ends.buffers()[1], pa.py_buffer(data)])


def of_file(path: Path, folder: str, name: str) -> Iterator[pa.RecordBatch]:
    with path.open("rb") as file:
        while block := file.read(256 * FRAGMENT_BYTES):
            data = cut(block)
            columns = [pa.repeat(folder, len(data)), pa.repeat(name, len(data)), data]
            yield pa.record_batch(columns, names=["folder", "file", "data"])


def pairs(batches: Iterator[pa.RecordBatch], label: str) -> Iterator[tuple[object, bytes]]:
    for batch in batches:
        for start in range(0, len(batch), 256):
            rows = batch.slice(start, 256)
            yield from zip(rows[label].to_pylist(), rows["data"].to_pylist(), strict=True)
