"""pandas and Python values must reach the engine whole."""

import datetime
import uuid
import zoneinfo
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pytest

import rowdiff

DAY, NOON = datetime.date(2020, 1, 1), datetime.datetime(2020, 1, 1, 12)
TWICE = datetime.datetime(2020, 11, 1, 1, 30, tzinfo=zoneinfo.ZoneInfo("America/New_York"))
# A value that comes first, and two that differ.
CLOSE = {
    "time after a date": (DAY, NOON, NOON.replace(hour=13)),
    "nanoseconds": (NOON, pd.Timestamp(1), pd.Timestamp(2)),
    "numpy nanoseconds": (np.datetime64("2020-01"), np.datetime64(1, "ns"), np.datetime64(2000, "ps")),
    "far dates": (DAY, datetime.datetime.max, datetime.datetime.max - datetime.timedelta(microseconds=1)),
    "repeated hour": (pd.Timestamp(0, tz="UTC"), TWICE, TWICE.replace(fold=1)),
    "durations": (datetime.timedelta(1), pd.Timedelta(1), np.timedelta64(2, "ns")),
    "zoned times": (
        datetime.time(1),
        *(datetime.time(1, tzinfo=zone) for zone in (datetime.timezone.utc, TWICE.tzinfo)),
    ),
    "narrow floats": (np.float16(1), 0.1, 0.1 + 1e-12),
    "unsigned": (1, 2**64 - 1, 2**64 - 2),
    "long integers": (-1, 2**70, 2**70 + 1),
    "decimals": (1, Decimal("1e-30"), Decimal("2e-30")),
    "periods": (None, pd.Period(ordinal=600, freq="M"), pd.Period(ordinal=600, freq="D")),
    "mixed periods": (pd.Period("2020", "D"), pd.Period("2020Q1", "Q-DEC"), pd.Period("2020Q1", "Q-MAR")),
    "closed ends": (None, pd.Interval(0, 1, "left"), pd.Interval(0, 1, "right")),
    "intervals": (None, *(pd.Interval(pd.Timestamp(0), pd.Timestamp(end)) for end in (1, 2))),
    "offsets": (pd.DateOffset(days=1), pd.DateOffset(month=1), pd.DateOffset(month=2)),
    "multiples": (None, pd.DateOffset(2, days=1), pd.DateOffset(3, days=1)),
    "uuids": (None, uuid.UUID(int=1), uuid.UUID(int=2)),
    "masks": (None, np.ma.array([1, 2], mask=[0, 1]), np.ma.array([1, 2])),
    "vectors": (np.array([1], "i1"), np.array([2**40]), np.array([2**40 + 1])),
    "time vectors": (np.array([1], "M8[s]"), np.array([1], "M8[ns]"), np.array([2], "M8[ns]")),
    "matrices": (None, np.array([[1, 2]]), np.array([[1], [2]])),
    "keys": (None, {1: "a"}, {2: "a"}),
    "empty": ([1], [], None),
    "empty dict": ({"a": 1}, {"a": None}, None),
}
PLACES = {
    "column": lambda first, value: [first, None, value],
    "list": lambda first, value: [None, [first, None, value], []],
    "deep": lambda first, value: [{"a": [{"b": first}]}, None, {"a": (None, {"b": value})}],
    "map": lambda first, value: [None, {1: first, 2: value}],
}


def objects(values):
    column = np.empty(len(values), object)
    for index, value in enumerate(values):
        column[index] = value
    return pd.DataFrame({"id": range(len(values)), "v": pd.Series(column, dtype=object)})


@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
@pytest.mark.parametrize("values", CLOSE.values(), ids=CLOSE)
def test_close_values_differ_at_any_depth(values, place):
    source, target = (objects(place(values[0], value)) for value in values[1:])
    assert rowdiff.compare(source, target, "id").changed_count == 1
    assert rowdiff.compare(source, source.iloc[::-1], "id")


def test_objects_have_their_own_values():
    for values, expected in [
        ([[DAY, NOON, pd.NaT]], pa.array([[NOON.replace(hour=0), NOON, None]])),
        ([[pd.Timestamp(1), np.datetime64(1, "s")]], pa.array([[1, 10**9]], pa.list_(pa.timestamp("ns")))),
        ([TWICE], pa.array([1604208600], pa.timestamp("s", "UTC"))),
        ([{8, 0}, {0, 8}], pa.array([[0, 8], [0, 8]])),
        ([np.array([1.5, np.nan]), None], pa.array([[1.5, None], None])),
        ([{"a": 1}, {"b": b"x"}, float("nan")], pa.array([{"a": 1, "b": None}, {"b": b"x"}, None])),
        ([Decimal("1e3"), Decimal("-0.5"), np.int8(2)], pa.array([1000, -0.5, 2])),
    ]:
        rowdiff.assert_equal(objects(values), pa.table({"id": range(len(values)), "v": expected}), "id")


def test_what_no_type_holds_is_refused_by_name():
    endless = []
    endless.append(endless)
    for value in (
        [1, True],
        [0.5, np.int64(2**53 + 1)],
        [NOON, TWICE],
        [datetime.date.max, pd.Timestamp(1)],
        {"a": Fraction(1, 3)},
        np.datetime64(1, "ps"),
        np.timedelta64(1, "M"),
        endless,
    ):
        with pytest.raises(rowdiff.InputError, match="column 'v'"):
            rowdiff.compare(objects([value]), objects([None]))


def test_a_frame_equals_its_own_parquet_file_and_arrow_table(tmp_path):
    def frame(frequency, right):
        periods = pd.PeriodIndex.from_ordinals([600, 601], freq=frequency)
        return pd.DataFrame({"p": periods, "i": pd.interval_range(0, 2), "c": pd.cut([0.5, 7], [0, 1], right=right)})

    frame("M", True).drop(columns="c").to_parquet(tmp_path / "frame.parquet")
    rowdiff.assert_equal(frame("M", True), tmp_path / "frame.parquet", drop="c")
    rowdiff.assert_equal(frame("M", True), pa.table(frame("M", True)))
    for other in frame("D", True), frame("M", False):
        assert not rowdiff.compare(pa.table(frame("M", True)), pa.table(other))


@pytest.mark.parametrize("kind", [lambda table: table, pyarrow.dataset.dataset, lambda table: table.to_batches()[0]])
def test_a_named_range_in_a_tables_metadata_is_a_column(kind):
    low, high = (pa.table(pd.DataFrame({"v": list("abc")}, pd.RangeIndex(n, n + 6, 2, name="id"))) for n in (1, 101))
    assert not rowdiff.compare(kind(low), kind(high))
    assert rowdiff.compare(kind(low), pa.table({"id": [5, 3, 1], "v": list("cba")}), "id")
    assert rowdiff.compare(kind(low.slice(1)), pa.table({"v": list("bc")}))
