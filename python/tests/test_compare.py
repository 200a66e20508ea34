import datetime
import os
import signal
import subprocess
import sys
import threading
import time
import uuid
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest

import rowdiff

OLD = pa.table({"id": [1, 2, 3], "amount": [1.5, 2.5, None], "name": ["a", "b", "c"]})
NEW = pa.table({"id": [2, 1, 4], "amount": [250.0, 1.5, 4.0], "name": ["b", "a", "d"]})
KINDS = {
    "table": lambda table: table,
    "reader": lambda table: table.to_reader(),
    "dataset": pyarrow.dataset.dataset,
    "pandas": lambda table: table.to_pandas(),
    "pandas by index": lambda table: table.to_pandas().set_index("id"),
    "polars": pl.from_arrow,
    "polars lazy": lambda table: pl.from_arrow(table).lazy(),
    "duckdb": duckdb.from_arrow,
}


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_every_kind_of_table_gives_the_same_result(kind):
    result = rowdiff.compare(kind(OLD), kind(NEW), key="id")
    assert not result and result.test_status == "FAILED"
    assert (result.matched_count, result.changed_count, result.columns) == (1, 1, {"amount": 1, "name": 0})
    assert [(cause.column, cause.kind, cause.detail) for cause in result.causes] == [("amount", "scaled", "x100")]
    cells = result.unmatched_rows("amount").drop_columns("dataset_name")
    assert cells.to_pylist() == [{"id": 2, "amount_src": 2.5, "amount_target": 250.0}]
    assert (result.only_in_source()["id"].to_pylist(), result.only_in_target()["id"].to_pylist()) == ([3], [4])
    assert sorted(result.differing_keys()["id"].to_pylist()) == [2, 3, 4]
    assert rowdiff.compare(kind(OLD), OLD, key="id").passed


def test_two_queries_of_one_duckdb_connection_are_both_read_whole():
    db = duckdb.connect()
    sides = (db.sql(f"SELECT i AS id, i = {row} AS v FROM range(3000000) t(i)") for row in (-1, 2999999))
    result = rowdiff.compare(*sides, key="id")
    assert (result.count, result.changed_count) == ({"source": 3000000, "target": 3000000}, 1)


def objects(*values):
    return pd.DataFrame({"v": pd.Series(values, dtype=object)})


DAY, EAST = datetime.date(2020, 1, 1), datetime.timezone(datetime.timedelta(hours=5))
EASILY_CONFUSED = {
    "date and time": [objects(DAY, datetime.datetime(2020, 1, 1, hour), None) for hour in (5, 9)],
    "nanoseconds": [objects(pd.Timestamp(count)) for count in (1, 2)],
    "durations": [objects(pd.Timedelta(count)) for count in (1, 2)],
    "zoned times": [objects(datetime.time(1, tzinfo=zone)) for zone in (datetime.timezone.utc, EAST)],
    "periods": [pd.DataFrame({"v": [pd.Period(ordinal=600, freq=freq), None]}) for freq in "MD"],
    "bins": [pd.DataFrame({"v": pd.cut([0.5, 7], [0, 1], right=right)}) for right in (True, False)],
    "levels": [pd.DataFrame({("v", "sum"): [1], ("v", "max"): [top], 7: [1]}) for top in (1, 2)],
    "timetz": [duckdb.sql(f"SELECT '01:00:00+0{hours}'::TIMETZ AS v") for hours in (0, 5)],
    "uhugeint": [duckdb.sql(f"SELECT {value} AS v") for value in (f"{2**128 - 1}::UHUGEINT", "-1::HUGEINT")],
}


@pytest.mark.parametrize("pair", EASILY_CONFUSED.values(), ids=EASILY_CONFUSED)
def test_nothing_is_lost_on_the_way_to_arrow(pair):
    assert not rowdiff.compare(*pair)
    assert rowdiff.compare(pair[0], pair[0])


def test_an_ambiguous_pandas_column_is_refused_by_name():
    noon = datetime.datetime(2020, 1, 1, 12)
    twice = pd.DataFrame({"v": [1]}, index=pd.Index(["x"], name="v"))
    for frame in objects(1.5, True), objects(noon, 0), objects(noon, noon.replace(tzinfo=EAST)), objects(10**80), twice:
        with pytest.raises(rowdiff.InputError, match=r"(column|named) .?v"):
            rowdiff.compare(frame, frame)
    assert rowdiff.compare(OLD.to_pandas().set_index("id", drop=False), OLD, "id")


def test_new_rules_and_results(tmp_path):
    key = uuid.UUID(int=7 << 100)
    source = pa.table({"u": [str(key)], "j": ['{"a":1,"b":2}'], "b": ["DEAD"], "l": [[1, 2]]})
    target = pa.table({"u": [key.hex], "j": ['{"b":2, "a":1.0}'], "b": ["0xdead"], "l": [[2, 1]]})
    assert rowdiff.compare(source, target, "u", types={"u": "uuid", "j": "json", "b": "binary"}, ignore_order=["l"])
    assert not rowdiff.compare(source, target, "u", types={"u": "uuid", "j": "json", "b": "binary"})

    (dump := tmp_path / "dump.csv").write_text('1,NA\n2,-\n2,""\n3,x,y\n')
    table = pa.table({"id": [1, 2, 2], "v": [None, None, ""]})
    options = {"header": False, "nullValue": ["NA", "-"], "mode": "DROPMALFORMED"}
    result = rowdiff.compare(table, dump, "id", target_options=options, by_position=True, allow_duplicates=True)
    assert (
        result and result.malformed_rows == {"source": 0, "target": 1} and result.duplicated_keys["source"] == [["2"]]
    )
    named = {"columns": ["id", "v"], "mode": "DROPMALFORMED", "nullvalue": "NA"}
    (own := tmp_path / "own.csv").write_text('id,v\n1,-\n2,-\n2,""\n')
    replaced = rowdiff.compare(own, dump, "id", options={"nullValue": "-"}, target_options=named)
    assert replaced.matched_count == 1 and replaced.changed_count == 1

    (cause,) = rowdiff.compare(
        pa.table({"id": [1, 2, 3], "v": [None, None, ""]}), pa.table({"id": [1, 2, 3], "v": ["", "", None]}), "id"
    ).causes
    assert cause.kind == "null_vs_empty" and sorted(cause.by_side.values()) == [1, 2] and cause.where_range is None


def test_sign_off_keywords(tmp_path):
    source = pa.table({"id": [1, 2, 3], "v": [1, 2, 3]})
    target = pa.table({"id": [1, 2, 3], "v": [1.0, 9.0, 9.0]})
    files = {"changed_rows": "c.csv", "patch": "p.csv", "markdown": "s.md", "junit": "j.xml", "html": "p.html"}
    files = {keyword: tmp_path / name for keyword, name in files.items()}
    result = rowdiff.compare(source, target, "id", where="id < 3", max_different="50%", min_rows=2, **files)
    assert result and result.within_limit and result.sides["target"]["filter"] == "id < 3"
    assert [change["column"] for change in result.type_changes] == ["v"]
    assert files["patch"].read_text() == "row_opern,id,v\nU,2,2\n"
    assert "changed,v,2" in files["changed_rows"].read_text()
    assert files["junit"].read_text().count("<testcase") == 1 and "PASSED" in files["markdown"].read_text()
    assert not rowdiff.compare(source, target, "id", where="id = 1", check_types=True)
    assert not rowdiff.compare(source, target, "id", source_where="id = 1", target_where="v = 1", min_rows=2)


def test_many_tables(lab):
    old, new = lab / "fixtures/migration/old", lab / "fixtures/migration/new"
    rules = {"trim": ["name"], "rename": {"email": "email_address"}, "max_different": 4}
    result = rowdiff.compare(old, new, ["id", "order_lines:order_id,line"], tables=True, **rules)
    assert result and result.within_limit and result.datasets["order_lines"].matched_count == 400
    (new / "orders.parquet").unlink()
    result = rowdiff.compare(old, new, "id", tables=True, **rules)
    assert not result and result.tables_only_in == {"source": ["orders"], "target": []}
    with pytest.raises(AssertionError, match="only in the source"):
        rowdiff.assert_equal(old, new, "id", tables=True, **rules)


def test_spark_data_tests_imports_work_with_the_package_renamed():
    from rowdiff.constants import common_constants as names
    from rowdiff.entities.config import DatasetParams, TestParams
    from rowdiff.jobs.comparison_job import run_comparison_job
    from rowdiff.utils.config_reader import parse_comparison_job_config

    side = {"path": "table", "file_format": names.TABLE_FMT}
    params = {"dataset_name": "d", "primary_keys": ["id"], "test_params": {"difference_tolerance": 0.1}}
    dataset = {"params": params, names.SRC_CONFIG_KEY: side, names.TGT_CONFIG_KEY: side}
    given = {
        "job_name": "j",
        "dataset_configs": [dataset],
        "output_config": {"output_dir": "out", "output_file_format": "orc"},
    }
    config = parse_comparison_job_config(given)
    assert config.dataset_configs[0].params == DatasetParams("d", ["id"], TestParams(0.1))
    assert config.output_config.no_of_partitions == -1 and run_comparison_job is rowdiff.run_comparison_job
    for wrong in None, {}, {**given, "dataset_configs": [{**dataset, "params": {**params, "tolerence": 1}}]}:
        with pytest.raises(ValueError):
            parse_comparison_job_config(wrong)


def test_settings_take_pandas_and_numpy_values():
    source, target = (pd.DataFrame([[1, n, pd.Timestamp(400 * n), n]]) for n in (1, 2))
    assert rowdiff.compare(source, target, 0, drop=[3], tolerance=np.int64(1), time_tolerance=pd.Timedelta(400))


def test_a_result_does_not_read_a_later_runs_rows(lab):
    first = rowdiff.compare(OLD, NEW, "id", out="out")
    rowdiff.compare(OLD, OLD, "id", out="out")
    with pytest.raises(rowdiff.UsageError, match="replaced"):
        first.only_in_source()


def test_rules_take_python_values():
    noon = datetime.datetime(2026, 1, 1, 12)
    source = pa.table({"id": [1], "at": [noon], "price": [Decimal("1.10")], "old": [" A"], "junk": [1]})
    target = pa.table({"id": ["1"], "at": [noon + datetime.timedelta(seconds=1)], "price": [1.0], "new": ["a"]})
    rules = {
        "tolerance": {"price": Decimal("0.1")},
        "time_tolerance": datetime.timedelta(seconds=1),
        "rename": {"old": "new"},
        "drop": "junk",
        "trim": True,
        "ignore_case": ["old"],
    }
    assert rowdiff.compare(source, target, "id", **rules)
    for name in rules:
        assert not rowdiff.compare(source, target, "id", **{other: rules[other] for other in rules if other != name})


def test_assert_equal_fails_with_the_summary():
    rowdiff.assert_equal(OLD, OLD.take([2, 0, 1]))
    with pytest.raises(AssertionError, match=r"(?s)FAILED.*amount.*x100"):
        rowdiff.assert_equal(OLD, NEW, key="id")


def test_the_notebook_view_keeps_text_as_text():
    view = rowdiff.compare(pa.table({"k": [1], "v": ["<script>"]}), pa.table({"k": [1], "v": ["x"]}), "k")._repr_html_()
    assert view.startswith("<iframe sandbox") and view.count("<") == 2 and "FAILED" in view


def test_errors_are_typed(lab):
    def broken():
        yield from OLD.to_batches()
        raise OSError("the connection dropped")

    with pytest.raises(rowdiff.InputError, match="the connection dropped"):
        rowdiff.compare(OLD, pa.RecordBatchReader.from_batches(OLD.schema, broken()), "id")
    with pytest.raises(rowdiff.InputError, match="absent.csv"):
        rowdiff.compare("absent.csv", OLD, "id")
    with pytest.raises(rowdiff.UsageError, match="amount"):
        rowdiff.compare(OLD, NEW, "amout")
    with pytest.raises(rowdiff.UsageError, match="list"):
        rowdiff.compare([1], OLD)
    with pytest.raises(rowdiff.OutputError):
        rowdiff.compare(OLD, NEW, "id", out="fixtures/orders.csv/below")
    with pytest.raises(TypeError, match="tolerence"):
        rowdiff.compare(OLD, NEW, "id", tolerence=1)


def test_ctrl_c_stops_a_run_while_other_threads_go_on():
    def endless():
        while True:
            yield from OLD.to_batches()

    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        rowdiff.compare(pa.RecordBatchReader.from_batches(OLD.schema, endless()), OLD, "id")
        time.sleep(5)
        pytest.fail("an endless stream ended")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_stream_larger_than_the_cap_is_not_held():
    script = """if True:
        import pyarrow as pa, random, re, rowdiff
        text = pa.array([random.randbytes(500) for _ in range(2000)])
        def stream():
            batches = (pa.record_batch({"id": range(n * 2000, n * 2000 + 2000), "v": text}) for n in range(200))
            return pa.RecordBatchReader.from_batches(pa.schema({"id": pa.int64(), "v": pa.binary()}), batches)
        peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
        next(stream())
        before = peak()
        assert rowdiff.compare(stream(), stream(), "id", memory="64MB").matched_count == 400_000
        print(peak() - before)"""
    assert int(subprocess.check_output([sys.executable, "-c", script])) < 64_000_000


def test_a_job_takes_classes_or_dicts(lab):
    params = rowdiff.DatasetParams("orders", ["id"], rowdiff.TestParams(0.01), ["*"], ["created"])
    sides = (
        rowdiff.DataframeConfig(Path("fixtures/orders.parquet")),
        {
            "path": "fixtures/orders.csv",
            "file_format": "csv",
            "spark_options": {"header": True},
        },
    )
    job = rowdiff.ComparisonJobConfig("nightly", [rowdiff.DatasetConfig(params, *sides)], rowdiff.OutputConfig("out"))
    result = rowdiff.run_comparison_job(spark=None, config=job)
    assert not result and result.datasets["orders"].missing_rows == {"source": 0, "target": 12}
    assert pq.read_table("out/nightly/row_lvl_test_report").num_rows == 1000

    result = rowdiff.run_comparison_job_from_dfs(
        spark=None,
        job_name="frames",
        source_df=OLD.to_pandas(),
        target_df=OLD,
        params={"dataset_name": "d", "primary_keys": ["id"]},
        output_config={"output_dir": "out"},
    )
    assert result and pq.read_table("out/frames/overall_test_report")["test_status"].to_pylist() == ["PASSED"]


def test_a_dataset_that_cannot_be_read_raises_after_the_others_are_written(lab):
    def dataset(name, path):
        side = {"path": path}
        return {"params": {"dataset_name": name, "primary_keys": ["id"]}, "source_config": side, "target_config": side}

    datasets = [dataset("bad", "absent"), dataset("good", "fixtures/orders.parquet")]
    with pytest.raises(rowdiff.InputError, match="bad: "):
        rowdiff.run_comparison_job(
            None, {"job_name": "j", "dataset_configs": datasets, "output_config": {"output_dir": "."}}
        )
    assert pq.read_table("j/overall_test_report")["test_status"].to_pylist() == ["ERROR", "PASSED"]


def test_the_command_is_installed(lab):
    done = subprocess.run([Path(sys.executable).with_name("rowdiff"), "run", "fixtures/job.json"], capture_output=True)
    assert done.returncode == 1 and b"amount: 20 cells (20 scaled)" in done.stdout


def test_the_examples_in_the_manual_run(lab):
    blocks = (Path(__file__).parents[2] / "docs/python.md").read_text().split("```python\n")[1:]
    assert blocks
    exec("".join(block.split("```")[0] for block in blocks), {})


def test_an_unnamed_index_is_a_column_unless_it_is_of_integers():
    def balances(index):
        return pd.DataFrame({"balance": [10, 20]}, index=index)

    assert not rowdiff.compare(balances(["ann", "bo"]), balances(["bo", "ann"])).passed
    assert rowdiff.compare(balances(["ann", "bo"]), balances(["ann", "bo"])).exceptions == []
    assert rowdiff.compare(balances([0, 1]), balances(None)).exceptions == []
    shuffled = rowdiff.compare(balances([7, 3]), balances(None))
    assert shuffled.passed and shuffled.summary().splitlines()[0].endswith("; 1 column left out")


def test_spent_streams_fail_and_empty_frames_pass():
    streams = OLD.to_reader(), OLD.to_reader()
    assert rowdiff.compare(*streams, "id").passed
    assert not rowdiff.compare(*streams, "id").passed
    empty = rowdiff.compare(OLD.slice(0, 0), OLD.to_pandas().iloc[:0], "id")
    assert empty.passed and "1 table empty" in empty.summary()
    assert "compared with itself" in rowdiff.compare(OLD, OLD, "id").summary()
