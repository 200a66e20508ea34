"""Python's own words and objects."""

from datetime import date, datetime

import pandas as pd
import polars as pl
import pytest

import rowdiff


def test_messages_name_keywords(lab):
    with pytest.raises(rowdiff.UsageError, match=r"^key=: .*'--key'"):
        rowdiff.compare({"id": [1]}, {"id": [1]}, "--key")
    summary = rowdiff.compare("fixtures/orders.parquet", "fixtures/orders.csv", "id").summary()
    advice = 'trim=["product"], target_options={"timeZone": "America/New_York"},'
    assert advice in summary and "--" not in summary and "show=20" in summary
    mended = eval(f"rowdiff.compare('fixtures/orders.parquet', 'fixtures/orders.csv', 'id', {advice})")
    assert mended.columns["created"] == mended.columns["product"] == 0


def test_plain_objects_are_tables():
    rowdiff.assert_equal(pd.Series([1, 2], name="n"), pl.Series("n", [2, 1]))
    rowdiff.assert_equal({"id": [1, 2], "v": [None, "a"]}, [{"id": 1}, {"id": 2, "v": "a"}], "id")
    assert not rowdiff.compare([{"id": 1}, {"id": 2, "v": "a"}], [{"id": 1}, {"id": 2, "v": "b"}], "id")
    with pytest.raises(rowdiff.UsageError, match="date"):
        rowdiff.compare({"d": [date(2026, 1, 1), datetime(2026, 1, 1, 5)]}, {"d": [date(2026, 1, 1)] * 2})


def test_the_changed_rows_are_a_table_and_can_be_shown(lab):
    result = rowdiff.compare({"id": [1, 2], "v": ["a", "--key"]}, {"id": [1], "v": ["b"]}, "id", show=5)
    assert sorted(result.changed_rows()["diff"].to_pylist()) == ["changed", "only_in_source"]
    assert "-  2   --key" in result.summary() and "<del>" in result.html() and "listing" not in str(result.to_dict())
    found = rowdiff.compare("fixtures/orders.parquet", "fixtures/orders.csv")
    assert found.found_key["columns"] == ["id"] and "id" in found.changed_rows().column_names
    assert 'key="id" to always use it' in found.summary()
