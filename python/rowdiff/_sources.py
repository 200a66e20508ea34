"""Paths and DataFrames, as the engine takes them."""

import itertools
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime
from typing import Any, NamedTuple

from rowdiff._errors import InputError, UsageError
from rowdiff._settings import Json
from rowdiff._types import FilePath

# DuckDB's Arrow export drops the zone of the one, and wraps the other around.
DUCKDB_TYPES_AS_TEXT = ("TIME WITH TIME ZONE", "UHUGEINT")
SAME_TABLE = json.dumps({"kind": "same_table", "count": None, "subject": "table", "detail": "it is the target too"})


class Source(NamedTuple):
    path: FilePath | None = None
    stream: object = None
    options: Sequence[tuple[str, str]] = ()
    surveys: Sequence[str] = ()
    exceptions: Sequence[str] = ()


def is_a(value: object, module: str, name: str) -> bool:
    """Like `isinstance`, without importing a library that the caller does not use."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_on_spark(table: object) -> bool:
    return is_a(table, "pyspark.sql", "DataFrame") or is_a(table, "pyspark.sql.connect.dataframe", "DataFrame")


def option_pairs(options: Mapping[str, Any]) -> list[tuple[str, str]]:
    """A list gives its option once for each item, but for `columns`, which takes all its names at once."""
    pairs = []
    for name, value in options.items():
        items = [
            str(item) for item in (value if isinstance(value, list | tuple | set) else [value]) if item is not None
        ]
        pairs += [(name, item) for item in ([",".join(items)] if items and name.lower() == "columns" else items)]
    return pairs


def with_defaults(options: Mapping[str, Any], defaults: Mapping[str, Any]) -> Json:
    """The names of options are the same in any letter case."""
    given = {name.lower() for name, value in options.items() if value is not None or name in defaults}
    return {**{name: value for name, value in defaults.items() if name.lower() not in given}, **options}


def session_zone(spark: Any) -> Json:
    """The option that reads zone-less times as a Spark session does. Java also has spellings such as `GMT+8`."""
    zone = spark.conf.get("spark.sql.session.timeZone")
    if offset := re.fullmatch(r"(?:GMT|UTC|UT)?([+-])(\d\d?)(?::?(\d\d?))?", zone):
        zone = f"{offset[1]}{int(offset[2]):02}:{int(offset[3] or 0):02}"
    return {"timeZone": "UTC" if zone in ("UT", "Z") else zone}


def range_indexes(pandas_metadata: str | bytes | None) -> dict[str, range]:
    """The named indexes that pandas keeps in a schema's metadata, and in no column."""
    try:
        entries = json.loads(pandas_metadata or "{}").get("index_columns", ())
        ranges = (entry for entry in entries if isinstance(entry, dict) and entry["kind"] == "range")
        return {str(e["name"]): range(e["start"], e["stop"], e["step"]) for e in ranges if e["name"] is not None}
    except (ValueError, TypeError, KeyError, AttributeError):
        return {}


def left_out(count: int, subject: str, detail: str) -> str:
    return json.dumps({"kind": "left_out", "count": count, "subject": subject, "detail": detail})


def _unread(table: Any) -> list[str]:
    if not is_a(table, "pandas", "DataFrame"):
        return []
    from rowdiff._pandas import unread_levels

    return [left_out(unread_levels(table), "column", "an unnamed pandas index of integers; name it to compare it")]


def _as_frame(table: Any, side: str) -> object:
    """A Series, a dict of columns or a list of dicts, as a table. Anything else stays as it is."""
    if is_a(table, "pandas", "Series"):
        return table.to_frame("value" if table.name is None else table.name)
    if is_a(table, "polars", "Series"):
        return table.to_frame(table.name or "value")
    if isinstance(table, list | tuple) and all(isinstance(row, Mapping) for row in table):
        table = {name: [row.get(name) for row in table] for name in dict.fromkeys(itertools.chain(*table))}
    if not isinstance(table, Mapping):
        return table
    import pyarrow as pa

    for name, values in table.items():
        # Arrow would cut each of these to the kind of the first.
        times = (own for own in values if isinstance(own, date)) if isinstance(values, list | tuple) else ()
        if len({(isinstance(own, datetime), getattr(own, "tzinfo", None) is None) for own in times}) > 1:
            raise UsageError(f"{side}: column {name!r} mixes dates, datetimes or datetimes with a zone; use one kind")
    return pa.Table.from_arrays([pa.array(values) for values in table.values()], list(map(str, table)))


def source_of(table: object, options: Mapping[str, Any], side: str) -> Source:
    if isinstance(table, str | os.PathLike):
        return Source(path=table, options=option_pairs(options))
    try:
        table = _as_frame(table, side)
        return Source(stream=_stream(table, side), options=option_pairs(options), exceptions=_unread(table))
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


def _complete(reader: Any, length: Callable[[], int | None]) -> Any:
    """Adds what the stream would leave behind: pandas's named range, and the extension type inside a dictionary."""
    import pyarrow as pa

    own = reader.schema
    ranges = range_indexes((own.metadata or {}).get(b"pandas")).items()
    indexes = {name: index for name, index in ranges if name not in own.names and len(index) == length()}
    coded = [pa.types.is_dictionary(kind) and isinstance(kind.value_type, pa.BaseExtensionType) for kind in own.types]
    if not indexes and not any(coded):
        return reader
    fields = (field.with_type(field.type.value_type) if c else field for field, c in zip(own, coded, strict=True))
    schema = pa.schema([*((name, pa.int64()) for name in indexes), *fields], own.metadata)

    def batches() -> Iterator[pa.RecordBatch]:
        start = 0
        for batch in reader:
            numbers = (pa.array(index[start : start + len(batch)], pa.int64()) for index in indexes.values())
            columns = (array.dictionary_decode() if c else array for array, c in zip(batch.columns, coded, strict=True))
            yield pa.record_batch([*numbers, *columns], schema=schema)
            start += len(batch)

    return pa.RecordBatchReader.from_batches(schema, batches())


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
        return _complete(table.scanner(batch_readahead=1, fragment_readahead=1).to_reader(), table.count_rows)
    if isinstance(table, pa.Table | pa.RecordBatch):
        return _complete(pa.RecordBatchReader.from_stream(table), lambda: len(table))
    if hasattr(table, "__arrow_c_stream__") and not is_on_spark(table):
        return _complete(pa.RecordBatchReader.from_stream(table), lambda: None)
    kind = "Spark DataFrame" if is_on_spark(table) else type(table).__name__
    raise UsageError(f"{side}: a {kind} cannot be read here; give a path, or a table that exports an Arrow stream")
