"""A pandas DataFrame as Arrow, a few rows at a time.

Its own export copies the whole frame, and fits a column of Python objects to the type of its first value.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import pandas as pd
import pyarrow as pa

from rowdiff._objects import conversion

CELLS_AT_ONCE = 1 << 19

# Gives some rows of one column.
Rows = Callable[[slice], pa.Array]


def in_parts(frame: pd.DataFrame) -> tuple[pa.Schema, Callable[[], Iterator[pa.Table]]]:
    columns = []
    for name, column in _named_columns(frame):
        with _naming(name):
            columns.append((name, *_lossless(column)))
    schema = pa.schema((name, kind) for name, kind, _ in columns)
    step = max(CELLS_AT_ONCE // max(len(columns), 1), 1)

    def parts() -> Iterator[pa.Table]:
        for start in range(0, len(frame), step):
            arrays = []
            for name, _, rows in columns:
                with _naming(name):
                    arrays.append(rows(slice(start, start + step)))
            yield pa.table(arrays, schema=schema)

    return schema, parts


@contextmanager
def _naming(column: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, OverflowError, RecursionError, pa.ArrowException) as cause:
        raise ValueError(f"column {column!r}: {cause}") from cause


def _named_columns(frame: pd.DataFrame) -> list[tuple[str, pd.Series]]:
    """The levels of the index come first, but for those that only number the rows or repeat a column."""
    own = [(_flat(label), column.reset_index(drop=True)) for label, column in frame.items()]
    levels = (
        # This is the name that pandas gives an unnamed level in a Parquet file.
        (f"__index_level_{at}__" if label is None else _flat(label), pd.Series(frame.index.get_level_values(at)))
        for at, label in enumerate(frame.index.names)
        if not _is_numbering(frame, at)
    )
    return [
        (name, level)
        for name, level in levels
        if not any(name == other and level.equals(column) for other, column in own)
    ] + own


def _is_numbering(frame: pd.DataFrame, level: int) -> bool:
    """An empty frame's index has no values to tell its type by."""
    values = frame.index.get_level_values(level)
    return frame.index.names[level] is None and (len(values) == 0 or values.inferred_type == "integer")


def unread_levels(frame: pd.DataFrame) -> int:
    """The levels of the index that are not compared, though they may say more than each row's position."""
    levels = (frame.index.get_level_values(at) for at in range(frame.index.nlevels) if _is_numbering(frame, at))
    return sum(not level.equals(pd.RangeIndex(len(frame))) for level in levels)


def _flat(label: object) -> str:
    return "_".join(str(level) for level in label if level != "") if isinstance(label, tuple) else str(label)


def _lossless(column: pd.Series) -> tuple[pa.DataType, Rows]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        kind, rows = _lossless(pd.Series(column.cat.categories))
        # A dictionary would cross to the engine without the extension type of its values.
        values, codes = rows(slice(None)), column.cat.codes.to_numpy()
        return kind, lambda part: values.take(pa.array(codes[part], mask=codes[part] < 0))
    if isinstance(column.dtype, pd.SparseDtype):
        return _lossless(column.sparse.to_dense())
    if pd.api.types.is_object_dtype(column.dtype):
        objects = column.to_numpy()
        way = conversion(lambda: objects)
        return way.type, lambda part: way.array(objects[part])
    return pa.array(column.iloc[:1]).type, lambda part: pa.array(column.iloc[part])
