"""Paths and DataFrames, as the engine takes them."""

import itertools
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from rowdiff._errors import InputError, UsageError
from rowdiff._settings import FilePath

# DuckDB's Arrow export drops the zone of the one, and wraps the other around.
DUCKDB_TYPES_AS_TEXT = ("TIME WITH TIME ZONE", "UHUGEINT")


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


def _without_lossy_types(relation: Any) -> Any:
    def column(position: int, name: str, kind: object) -> str:
        cast = "::VARCHAR" if any(lossy in str(kind) for lossy in DUCKDB_TYPES_AS_TEXT) else ""
        quoted = name.replace('"', '""')
        return f'#{position}{cast} AS "{quoted}"'

    return relation.project(", ".join(map(column, itertools.count(1), relation.columns, relation.types)))


def _stream(table: Any, side: str) -> object:
    import pyarrow as pa

    def opened_late(schema: pa.Schema, parts: Callable[[], Iterable[object]]) -> pa.RecordBatchReader:
        def batches() -> Iterator[pa.RecordBatch]:
            for part in parts():
                yield from pa.RecordBatchReader.from_stream(part)

        return pa.RecordBatchReader.from_batches(schema, batches())

    if is_a(table, "pandas", "DataFrame"):
        from rowdiff._pandas import in_parts

        return opened_late(*in_parts(table))

    if is_a(table, "duckdb", "DuckDBPyRelation"):
        table = _without_lossy_types(table)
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
