import datetime
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import rowdiff

OLD = pa.table({"id": [1, 2, 3], "amount": [1.5, 2.5, None], "name": ["a", "b", "c"]})
NEW = pa.table({"id": [2, 1, 4], "amount": [250.0, 1.5, 4.0], "name": ["b", "a", "d"]})


def test_capture_takes_frames(lab):
    assert rowdiff.capture("store", OLD.to_pandas(), key="id", date="2026-01-01").inserted == 3
    load = rowdiff.capture("store", pl.from_arrow(NEW), date=datetime.date(2026, 1, 2))
    assert load == rowdiff.Load("2026-01-02", 1, 1, 1, 1, [])
    assert sorted(pd.read_parquet("store/snapshot")["row_opern"]) == ["I", "N", "U"]
    with pytest.raises(rowdiff.InputError, match=r"max_deleted=50\. .* partial=True"):
        rowdiff.capture("store", NEW.slice(0, 0), date="2026-01-03")
    with pytest.raises(rowdiff.InputError, match="max_updated=10"):
        rowdiff.capture("store", OLD, date="2026-01-03", max_updated=10)


def test_a_store_is_mended_and_read(lab):
    rowdiff.capture("store", OLD, key="id", date="2026-01-01")
    rowdiff.capture("store", OLD.drop_columns("name"), date="2026-01-03", retire="name")
    rowdiff.capture("store", NEW, date="2026-01-02", backfill=True)
    assert [(version.date, version.operation) for version in rowdiff.log("store", {"id": 4})] == [
        ("2026-01-02", "I"),
        ("2026-01-03", "D"),
    ]
    rowdiff.export("store", Path("then.csv"), as_of=datetime.date(2026, 1, 2), out_options={"sep": ";"})
    rowdiff.assert_equal(NEW, "then.csv", "id", target_options={"sep": ";"})

    assert rowdiff.undo("store", "2026-01-01", dry_run=True).detail == "took back 2 dates from 2026-01-02 to 2026-01-03"
    rowdiff.undo("store", threads=1)
    rowdiff.forget("store", {"id": 4})
    log = rowdiff.log("store")
    assert [(load.date, load.inserted, load.partial) for load in log.loads] == [
        ("2026-01-01", 3, False),
        ("2026-01-02", 0, False),
    ]
    assert [mending.action for mending in log.mendings] == ["retire", "backfill", "undo", "forget"]
    rowdiff.export("store", "versions.parquet", scd2=True)
    assert sorted(pq.read_table("versions.parquet")["id"].to_pylist()) == [1, 2, 2, 3]
    with pytest.raises(TypeError, match="thread"):
        rowdiff.log("store", thread=1)


def test_keys_of_other_types_are_found(lab):
    key = {"day": datetime.date(2026, 1, 1), "code": b"\xff\x00", "is_open": True, "note": None}
    table = pa.Table.from_pylist([key, {**key, "note": "kept"}])
    rowdiff.capture("store", table, key=list(key))
    rowdiff.forget("store", key)
    assert pq.read_table("store/snapshot")["note"].to_pylist() == ["kept"]


def test_a_damaged_store_is_false(lab):
    rowdiff.capture("store", OLD, key="id")
    assert rowdiff.verify("store")
    next(Path("store/snapshot").iterdir()).write_bytes(b"")
    found = rowdiff.verify("store")
    assert not found and "snapshot/" in found.problems[0]
