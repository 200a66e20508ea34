"""Paths and DataFrames, as the engine takes them."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from rowdiff._errors import InputError, UsageError
from rowdiff._settings import FilePath

PANDAS_CELLS_AT_ONCE = 1 << 19


class Source(NamedTuple):
    path: FilePath | None = None
    stream: object = None
    options: Sequence[tuple[str, str]] = ()
    surveys: Sequence[str] = ()


def is_a(value: object, module: str, name: str) -> bool:
    """Like `isinstance`, without importing a library that the caller does not use."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_on_spark(table: object) -> bool:
    return is_a(table, "pyspark.sql", "DataFrame") or is_a(table, "pyspark.sql.connect.dataframe", "DataFrame")


def option_pairs(options: Mapping[str, Any]) -> list[tuple[str, str]]:
    return [(name, str(value)) for name, value in options.items() if value is not None]


def source_of(table: object, options: Mapping[str, Any], side: str) -> Source:
    if isinstance(table, str | os.PathLike):
        return Source(path=table, options=option_pairs(options))
    try:
        return Source(stream=_stream(table, side), options=option_pairs(options))
    except UsageError:
        raise
    except Exception as cause:
        raise InputError(f"{side}: it cannot be read as Arrow: {cause}") from cause


def _stream(table: Any, side: str) -> object:
    import pyarrow as pa

    def opened_late(schema: pa.Schema, parts: Callable[[], Iterable[object]]) -> pa.RecordBatchReader:
        def batches() -> Iterator[pa.RecordBatch]:
            for part in parts():
                yield from pa.RecordBatchReader.from_stream(part)

        return pa.RecordBatchReader.from_batches(schema, batches())

    if is_a(table, "pandas", "DataFrame"):
        # Its own export copies the whole frame, and keeps an unnamed index as a column.
        index = [name for name in table.index.names if name is not None and name not in table.columns]
        frame = table.reset_index(index) if index else table
        schema = pa.Schema.from_pandas(frame, preserve_index=False)
        step = max(PANDAS_CELLS_AT_ONCE // max(len(schema), 1), 1)
        chunks = (frame.iloc[start : start + step].rename(columns=str) for start in range(0, len(frame), step))
        return opened_late(
            schema, lambda: (pa.Table.from_pandas(rows, schema, preserve_index=False) for rows in chunks)
        )
    if is_a(table, "duckdb", "DuckDBPyRelation"):
        # A connection has one open result, so the other side's would cut this one short.
        return opened_late(pa.table(table.limit(0)).schema, lambda: [table])
    if is_a(table, "polars", "LazyFrame"):
        return opened_late(pa.table(table.limit(0).collect()).schema, table.collect_batches)
    if is_a(table, "pyarrow.dataset", "Dataset"):
        return table.scanner(batch_readahead=1, fragment_readahead=1).to_reader()
    if hasattr(table, "__arrow_c_stream__") and not is_on_spark(table):
        return pa.RecordBatchReader.from_stream(table)
    kind = "Spark DataFrame" if is_on_spark(table) else type(table).__name__
    raise UsageError(f"{side}: a {kind} cannot be read here; give a path, or a table that exports an Arrow stream")
