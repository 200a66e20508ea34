"""A pandas DataFrame as Arrow, a few rows at a time.

Its own export copies the whole frame, and fits a column of Python objects to the type of its first value.
"""

import datetime
import numbers
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

CELLS_AT_ONCE = 1 << 19
# The first that fits a type is its family.
FAMILIES: dict[str, type | tuple[type, ...]] = {
    "booleans": (bool, np.bool_),
    "durations": (datetime.timedelta, np.timedelta64),
    "numbers": numbers.Number,
    "dates": (datetime.date, np.datetime64),
    "times": datetime.time,
    "periods": (pd.Period, pd.Interval),
    "text": str,
    "bytes": (bytes, bytearray),
    "other objects": object,
}


def in_parts(frame: pd.DataFrame) -> tuple[pa.Schema, Callable[[], Iterator[pa.Table]]]:
    fields, columns = [], []
    for name, column in _named_columns(frame):
        try:
            columns.append(_lossless(column))
            (kind,) = pa.Schema.from_pandas(columns[-1].to_frame("only"), preserve_index=False).types
        except (ValueError, TypeError, OverflowError, pa.ArrowException) as cause:
            raise ValueError(f"column {name!r}: {cause.args[0]}") from cause
        fields.append(pa.field(name, kind))
    schema, step = pa.schema(fields), max(CELLS_AT_ONCE // max(len(fields), 1), 1)

    def parts() -> Iterator[pa.Table]:
        for start in range(0, len(frame), step):
            rows = (column.iloc[start : start + step] for column in columns)
            yield pa.table(list(map(pa.array, rows, schema.types)), schema=schema)

    return schema, parts


def _named_columns(frame: pd.DataFrame) -> list[tuple[str, pd.Series]]:
    """The named levels of the index come first, but for those that only repeat a column."""
    own = [(_flat(label), column.reset_index(drop=True)) for label, column in frame.items()]
    labels = enumerate(frame.index.names)
    levels = ((_flat(label), pd.Series(frame.index.get_level_values(at))) for at, label in labels if label is not None)
    return [
        (name, level)
        for name, level in levels
        if not any(name == other and level.equals(column) for other, column in own)
    ] + own


def _flat(label: object) -> str:
    return "_".join(str(level) for level in label if level != "") if isinstance(label, tuple) else str(label)


def _lossless(column: pd.Series) -> pd.Series:
    dtype = column.dtype.categories.dtype if isinstance(column.dtype, pd.CategoricalDtype) else column.dtype
    if isinstance(dtype, pd.PeriodDtype | pd.IntervalDtype):
        return _as_text(column)
    if not pd.api.types.is_object_dtype(dtype):
        return column
    column = column.astype(object)
    values = column.dropna()
    types = set(map(type, values))
    families = {next(name for name, members in FAMILIES.items() if issubclass(kind, members)) for kind in types}
    if len(families) > 1:
        raise ValueError(f"it mixes {' and '.join(sorted(families))}; convert it to one type, or drop it")
    if "periods" in families or ("times" in families and any(value.tzinfo for value in values)):
        return _as_text(column)
    if "durations" in families and types != {datetime.timedelta}:
        return pd.to_timedelta(column)
    if "dates" in families:
        zoned = {getattr(value, "tzinfo", None) is not None for value in values}
        if len(zoned) > 1:
            raise ValueError("it mixes times with and without a zone; convert it to one type, or drop it")
        if types not in ({datetime.date}, {datetime.datetime}):
            return pd.to_datetime(column, utc=True in zoned)
    return column


def _as_text(column: pd.Series) -> pd.Series:
    return column.astype(object).map(str, na_action="ignore")
