"""Python objects as Arrow arrays, at any depth.

pyarrow fits them to the type of the first, which cuts a time off a date and nanoseconds off a time. Here the
type suits them all, or they are refused.
"""

import datetime
import itertools
import numbers
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

# Goes through a column's values anew at each call, so that the items of its lists are never all held at once.
Values = Callable[[], Iterable[Any]]

EPOCH = datetime.datetime(1970, 1, 1)
MICROSECOND = datetime.timedelta(microseconds=1)
ATTOSECONDS = {"as": 1, "fs": 10**3, "ps": 10**6, "ns": 10**9, "us": 10**12, "ms": 10**15, "s": 10**18}
ATTOSECONDS |= {unit: seconds * 10**18 for unit, seconds in {"m": 60, "h": 3600, "D": 86400, "W": 604800}.items()}
INT64, UINT64 = range(-(2**63), 2**63), range(2**64)
NEVER_MISSING = {str, bytes, int, bool, list, dict, tuple, np.ndarray, datetime.date, datetime.datetime}
# The units of a DateOffset that an interval has. The others, such as `month=1`, set a field rather than add to it.
OFFSET_UNITS = {"years", "months", "weeks", "days", "hours", "minutes", "seconds", "microseconds", "nanoseconds"}


class Conversion(NamedTuple):
    """An Arrow type that holds all of a column's values, and the way there for any of them."""

    type: pa.DataType
    # Takes None for NULL.
    build: Callable[[Sequence[Any]], pa.Array]

    def array(self, values: Iterable[Any]) -> pa.Array:
        return self.build([None if _is_missing(value) else value for value in values])


def conversion(values: Values) -> Conversion:
    def present() -> Iterator[Any]:
        return itertools.filterfalse(_is_missing, values())

    types = set(map(type, present()))
    families = {_family(kind) for kind in types}
    if len(families) > 1:
        raise _mixed(" and ".join(sorted(families)))
    return FAMILIES[families.pop()][1](present, types) if families else _plain(pa.null())


def _is_missing(value: object) -> bool:
    if type(value) in NEVER_MISSING:
        return False
    if isinstance(value, float | np.floating | np.datetime64 | np.timedelta64):
        return bool(value != value)
    if isinstance(value, Decimal):
        return value.is_nan()
    return value is None or value is pd.NA or value is pd.NaT or value is np.ma.masked


def _family(kind: type) -> str:
    for name, (members, _) in FAMILIES.items():
        if issubclass(kind, members):
            return name
    raise ValueError(f"Arrow has no type for {kind.__name__}; convert it, or drop it")


def _mixed(what: str) -> ValueError:
    return ValueError(f"it mixes {what}; convert it to one type, or drop it")


def _plain(kind: pa.DataType, convert: Callable[[Any], object] | None = None) -> Conversion:
    if convert is None:
        return Conversion(kind, lambda values: pa.array(values, kind))
    return Conversion(kind, lambda values: pa.array([None if v is None else convert(v) for v in values], kind))


def _numbers(values: Values, types: set[type]) -> Conversion:
    if len(types) == 1 and issubclass(only := next(iter(types)), np.number):
        return _plain(pa.from_numpy_dtype(only))
    if any(issubclass(kind, float | np.floating) for kind in types):
        if any(float(value) != (int(value) if isinstance(value, np.integer) else value) for value in values()):
            raise _mixed("floats with numbers that no float can hold")
        return _plain(pa.float64(), float)
    if not any(issubclass(kind, Decimal) for kind in types):
        least, most = min(map(int, values())), max(map(int, values()))
        for kind, span in (pa.int64(), INT64), (pa.uint64(), UINT64):
            if least in span and most in span:
                return _plain(kind, int)
    whole, scale = 1, 0
    for number in map(_decimal, values()):
        if number.is_infinite():
            raise ValueError("Arrow has no infinite decimal; convert it to floats, or drop it")
        whole, scale = max(whole, number.adjusted() + 1), max(scale, -int(number.as_tuple().exponent))
    return _plain((pa.decimal128 if whole + scale <= 38 else pa.decimal256)(whole + scale, scale), _decimal)


def _decimal(number: Any) -> Decimal:
    return number if isinstance(number, Decimal) else Decimal(int(number))


def _dates(values: Values, types: set[type]) -> Conversion:
    if not any(issubclass(kind, datetime.datetime | np.datetime64) for kind in types):
        return _plain(pa.date32())
    zoned = {isinstance(value, datetime.datetime) and value.utcoffset() is not None for value in values()}
    if len(zoned) > 1:
        raise _mixed("times with and without a zone")
    return _ticks(values, _since_epoch, lambda unit: pa.timestamp(unit, "UTC" if True in zoned else None))


def _ticks(values: Values, nanoseconds: Callable[[Any], int], kind: Callable[[str], pa.DataType]) -> Conversion:
    """In microseconds, which reach further, unless some value has nanoseconds."""
    if any(nanoseconds(value) % 1000 for value in values()):
        return _plain(kind("ns"), nanoseconds)
    return _plain(kind("us"), lambda value: nanoseconds(value) // 1000)


def _since_epoch(moment: Any) -> int:
    if isinstance(moment, pd.Timestamp):
        return _since_epoch(moment.to_datetime64())
    if isinstance(moment, np.datetime64):
        return _numpy_nanoseconds(moment.astype("M8[D]") if np.datetime_data(moment.dtype)[0] in "YM" else moment)
    if not isinstance(moment, datetime.datetime):
        return _nanoseconds(moment - EPOCH.date())
    return _nanoseconds(moment.replace(tzinfo=None) - EPOCH - (moment.utcoffset() or datetime.timedelta()))


def _nanoseconds(duration: Any) -> int:
    if isinstance(duration, pd.Timedelta):
        return _numpy_nanoseconds(duration.to_timedelta64())
    return _numpy_nanoseconds(duration) if isinstance(duration, np.timedelta64) else duration // MICROSECOND * 1000


def _numpy_nanoseconds(value: Any) -> int:
    unit, step = np.datetime_data(value.dtype)
    count, rest = divmod(int(value.astype(np.int64)) * step * ATTOSECONDS.get(unit, 0), ATTOSECONDS["ns"])
    if rest or unit not in ATTOSECONDS:
        raise ValueError(f"a {value.dtype} is not a whole number of nanoseconds; convert it, or drop it")
    return count


def _times(values: Values, _: set[type]) -> Conversion:
    if any(value.tzinfo for value in values()):
        return _plain(pa.string(), lambda time: f"{time}{time.tzinfo or '' if time.utcoffset() is None else ''}")
    return _plain(pa.time64("us"))


def _offsets(values: Values, _: set[type]) -> Conversion:
    def is_interval(offset: Any) -> bool:
        is_plain = type(offset) is pd.DateOffset and offset.n == 1 and not offset.normalize
        return is_plain and bool(offset.kwds) and offset.kwds.keys() <= OFFSET_UNITS

    if all(isinstance(value, pa.MonthDayNano) or is_interval(value) for value in values()):
        return _plain(pa.month_day_nano_interval())
    return _plain(pa.string(), repr)


def _pandas_scalars(values: Values, _: set[type]) -> Conversion:
    """Periods or intervals: in pandas's own Arrow type if one suits them all, and otherwise as text."""

    def shape(value: Any) -> object:
        if isinstance(value, pd.Period):
            return value.freqstr
        ends = value.left, value.right
        return value.closed, *((type(end), getattr(end, "unit", None), getattr(end, "tzinfo", None)) for end in ends)

    shapes = {shape(value): value for value in values()}
    first = next(iter(shapes.values()))
    typed = pd.array([first])
    if len(shapes) > 1 or typed[0] != first or not isinstance(typed.dtype, pd.PeriodDtype | pd.IntervalDtype):
        return _plain(pa.string(), repr)
    kind = pa.array(typed).type
    if isinstance(first, pd.Period):
        storage = _plain(kind.storage_type, lambda period: period.ordinal)
    else:
        storage = _plain(kind.storage_type, lambda interval: (interval.left, interval.right))
    return Conversion(kind, lambda values: pa.ExtensionArray.from_storage(kind, storage.build(values)))


def _uuids(values: Values, _: set[type]) -> Conversion:
    if not hasattr(pa, "uuid"):
        return _plain(pa.string(), str)
    storage = _plain(pa.binary(16), lambda value: value.bytes)
    return Conversion(pa.uuid(), lambda values: pa.ExtensionArray.from_storage(pa.uuid(), storage.build(values)))


def _arrow_scalars(values: Values, _: set[type]) -> Conversion:
    kinds = {value.type for value in values()}
    if len(kinds) > 1:
        raise _mixed("Arrow types")
    return _plain(kinds.pop())


def _offsets_of(values: Sequence[Any]) -> pa.Array:
    """A list that starts at a NULL offset is NULL."""
    starts = np.cumsum([0, *(0 if value is None else len(value) for value in values)])
    return pa.array(starts, pa.int32(), mask=np.array([*(value is None for value in values), False]))


def _lists(values: Values, types: set[type]) -> Conversion:
    if types == {np.ndarray}:
        # Vectors of one type of number, such as embeddings, need no look at each item.
        (dtype, dimensions), *others = {(value.dtype, value.ndim) for value in values()}
        if not others and dimensions == 1 and dtype.kind in "biuf" and dtype.isnative:
            kind = pa.list_(pa.from_numpy_dtype(dtype))
            return Conversion(kind, lambda values: pa.array(values, kind, from_pandas=True))

    def items(lists: Iterable[Any]) -> Iterator[Any]:
        for own in lists:
            # Equal sets may iterate in different orders.
            yield from _sorted(own) if isinstance(own, set | frozenset) else () if own is None else own

    item = conversion(lambda: items(values()))
    return Conversion(
        pa.list_(item.type), lambda values: pa.ListArray.from_arrays(_offsets_of(values), item.array(items(values)))
    )


def _sorted(members: Iterable[Any]) -> list[Any]:
    present = sorted(itertools.filterfalse(_is_missing, members))
    return present + list(filter(_is_missing, members))


def _dicts(values: Values, _: set[type]) -> Conversion:
    if not all(isinstance(key, str) for value in values() for key in value):
        return _maps(values)

    def field(name: str) -> Conversion:
        return conversion(lambda: (value.get(name) for value in values()))

    fields = {name: field(name) for name in dict.fromkeys(key for value in values() for key in value)}
    kind = pa.struct([(name, own.type) for name, own in fields.items()])

    def build(values: Sequence[Any]) -> pa.Array:
        children = [own.array(None if v is None else v.get(name) for v in values) for name, own in fields.items()]
        nulls = pa.array([value is None for value in values], pa.bool_())
        return pa.StructArray.from_arrays(children, fields=list(kind), mask=nulls)

    return Conversion(kind, build) if fields else _plain(kind, dict)


def _maps(values: Values) -> Conversion:
    def halves(maps: Iterable[Any], half: int) -> Iterator[Any]:
        return (entry[half] for own in maps if own is not None for entry in own.items())

    if any(map(_is_missing, halves(values(), 0))):
        raise ValueError("Arrow has no map with a NULL key; convert it, or drop it")
    keys, items = conversion(lambda: halves(values(), 0)), conversion(lambda: halves(values(), 1))

    def build(values: Sequence[Any]) -> pa.Array:
        return pa.MapArray.from_arrays(
            _offsets_of(values), keys.array(halves(values, 0)), items.array(halves(values, 1))
        )

    return Conversion(pa.map_(keys.type, items.type), build)


# The first that fits a type is its family.
FAMILIES: dict[str, tuple[type | tuple[type, ...], Callable[[Values, set[type]], Conversion]]] = {
    "booleans": ((bool, np.bool_), lambda *_: _plain(pa.bool_())),
    "durations": ((datetime.timedelta, np.timedelta64), lambda values, _: _ticks(values, _nanoseconds, pa.duration)),
    "numbers": ((numbers.Integral, float, np.floating, Decimal), _numbers),
    "dates": ((datetime.date, np.datetime64), _dates),
    "times": (datetime.time, _times),
    "offsets": ((pd.offsets.BaseOffset, pa.MonthDayNano), _offsets),
    "periods": (pd.Period, _pandas_scalars),
    "intervals": (pd.Interval, _pandas_scalars),
    "text": (str, lambda *_: _plain(pa.string())),
    "bytes": ((bytes, bytearray, memoryview), lambda *_: _plain(pa.binary())),
    "UUIDs": (uuid.UUID, _uuids),
    "lists": ((list, tuple, set, frozenset, np.ndarray, type({}.values())), _lists),
    "dicts": (Mapping, _dicts),
    "Arrow scalars": (pa.Scalar, _arrow_scalars),
}
