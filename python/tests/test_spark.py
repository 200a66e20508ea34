"""Spark must write the reports that the engine writes on one machine."""

import csv
import datetime
import json
import random
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import rowdiff

COUNTS = ("test_status", "count", "matched_count", "changed_count", "duplicate_count", "missing_rows", "columns")


def rows_of(file):
    if file.suffix == ".parquet":
        return pq.ParquetFile(file).read().to_pylist()
    with file.open(newline="") as text:
        return list(csv.DictReader(text) if file.suffix == ".csv" else map(json.loads, text))


def reports(folder):
    """Each report's rows, in an order of their own."""
    found = {}
    for file in Path(folder).rglob("part-*"):
        rows = found.setdefault(str(file.parent.relative_to(folder)), [])
        rows += (json.dumps(row, default=str) for row in rows_of(file))
    return {name: sorted(rows) for name, rows in found.items()}


def dataset(folder, name, source, target, keys=("id",), **rules):
    def config(table, side):
        if isinstance(table, dict):
            return table
        pq.write_table(table, folder / f"{name}-{side}.parquet")
        return {"path": str(folder / f"{name}-{side}.parquet")}

    params = {"dataset_name": name, "primary_keys": list(keys), **rules}
    return {"params": params, "source_config": config(source, "source"), "target_config": config(target, "target")}


def text_file(path, text, file_format="csv", **options):
    path.write_text(text)
    return {"path": str(path), "file_format": file_format, "spark_options": options}


def job(folder, datasets, **output):
    return {"job_name": "job", "dataset_configs": datasets, "output_config": {"output_dir": str(folder), **output}}


def both_ways(spark, folder, datasets, **output):
    here = rowdiff.run_comparison_job(None, job(folder / "here", datasets, **output))
    there = rowdiff.run_comparison_job(spark, job(folder / "there", datasets, **output))
    for name, expected in here.datasets.items():
        for field in COUNTS:
            assert getattr(there.datasets[name], field) == getattr(expected, field), (name, field)
    assert reports(folder / "there/job") == reports(folder / "here/job")
    return there.datasets


def messy(seed, key_type):
    """Keys that repeat, are NULL, and are on one side only."""
    draw = random.Random(seed)
    keys = [draw.choice([None, *range(150)]) for _ in range(200)] + [None]
    moment = datetime.datetime(2026, 3, 8, 7, tzinfo=datetime.timezone.utc)
    return pa.table(
        {
            "id": pa.array(keys, pa.int64()).cast(key_type),
            "a.b": [draw.choice(["x"] * 9 + ["", None]) for _ in keys],
            "price": [Decimal(draw.choice(["1.00"] * 9 + ["1.01", "100.00"])) for _ in keys],
            "at": [moment + datetime.timedelta(microseconds=draw.random() < 0.1) for _ in keys],
            "tags": [[1, draw.choice([2] * 9 + [None])] for _ in keys],
        }
    )


@pytest.mark.basic
def test_duplicate_null_and_differently_typed_keys(spark, tmp_path):
    names = [f"name {number}" for number in range(50)]
    shouted = pa.table({"name": [f" {name.upper()}" for name in names], "v": range(50)})
    found = both_ways(
        spark,
        tmp_path,
        [
            dataset(tmp_path, "widths", messy(1, pa.int32()), messy(2, pa.int64()), tolerance=0.01),
            dataset(tmp_path, "text", messy(3, pa.float64()), messy(4, pa.string()), select_cols=["price"]),
            dataset(
                tmp_path,
                "rules",
                pa.table({"name": names, "v": range(50)}),
                shouted,
                ["name"],
                trim=True,
                ignore_case=True,
            ),
        ],
    )
    assert found["rules"].passed
    assert all(found[name].matched_count and found[name].duplicate_count["source"] for name in ("widths", "text"))


def test_no_key_masks_and_one_sided_columns(spark, tmp_path, monkeypatch):
    monkeypatch.setenv("ROWDIFF_MASK_SALT", "salt")
    source, target = messy(5, pa.int64()), messy(6, pa.int32()).drop_columns("tags")
    datasets = [
        dataset(tmp_path, "keyless", source, target, [], select_cols=["id", "price"]),
        dataset(tmp_path, "masked", source.select([0, 2, 4]), target.select([0, 2]), mask=["id", "price"]),
        dataset(tmp_path, "empty", target.slice(0, 0), target.slice(0, 0)),
    ]
    found = both_ways(spark, tmp_path, datasets, no_of_partitions=1)
    assert found["empty"].passed and found["masked"].columns_only_in["source"] == ["tags"]
    assert len(list(tmp_path.glob("there/job/row_lvl_test_report/part-*"))) == 1


def test_csv_is_read_and_written_without_loss(spark, tmp_path):
    typed = pa.table({"id": [1, 2, 3, 4], "code": [7, 8, 9, None], "note": ["", None, "two\nlines", "=1+1"]})
    text = 'id,code,note\n1,007,""\n2,8.0,""\n3,9,"two\nlines"\n4,, x\n'
    datasets = [
        dataset(tmp_path, "plain", typed, text_file(tmp_path / "a.csv", text, header=True)),
        dataset(tmp_path, "inferred", typed, text_file(tmp_path / "b.csv", text, header=True, inferSchema=True)),
    ]
    found = both_ways(spark, tmp_path, datasets, output_file_format="csv")
    assert found["plain"].columns == {"code": 1, "note": 2}


@pytest.mark.basic
def test_json_and_folder_names_are_read_without_loss(spark, tmp_path):
    def folder(side, code, digit, rest):
        for name, lines in (code, f'{{"id":1,"v":0.123456789012345678901{digit}}}'), ("8", f'{{"id":2,"v":5{rest}}}'):
            (tmp_path / side / f"code={name}").mkdir(parents=True)
            text_file(tmp_path / side / f"code={name}/rows.json", lines + "\n\n")
        return {"path": str(tmp_path / side), "file_format": "json"}

    source, target = (
        folder("a", "007", 2, ',"w":{},"x":{"p":1,"q":2}'),
        folder("b", "7", 3, ',"w":null,"x":{"q":2,"p":1}'),
    )
    array = text_file(tmp_path / "c.json", '[{"id": 1},\n {"id":\n 2}]', "json", multiLine=True)
    datasets = [dataset(tmp_path, "d", source, target), dataset(tmp_path, "array", array, pa.table({"id": [2, 1]}))]
    found = both_ways(spark, tmp_path, datasets)
    assert found["d"].columns == {"v": 1, "w": 1, "x": 0, "code": 1} and found["array"].passed


def test_what_spark_would_misread_is_refused(spark, tmp_path):
    table = pa.table({"id": [1], "v": ["x"]})
    (tmp_path / "delta/_delta_log").mkdir(parents=True)
    pq.write_table(table, tmp_path / "delta/part.parquet")
    (tmp_path / "latin.csv").write_bytes(b"id,v\n1,caf\xe9\n")
    sides = {
        "encoding": {"path": str(tmp_path / "latin.csv"), "file_format": "csv", "spark_options": {"header": True}},
        "escape": text_file(tmp_path / "doubled.csv", 'id,v\n1,"a ""b"" c"\n', header=True),
        "delta": {"path": str(tmp_path / "delta")},
        "not closed": text_file(tmp_path / "cut.json", '{"id":1,"v":', "json"),
    }
    with pytest.raises(rowdiff.InputError) as raised:
        rowdiff.run_comparison_job(
            spark, job(tmp_path, [dataset(tmp_path, name, table, sides[name]) for name in sides])
        )
    for words, line in zip(sides, str(raised.value).splitlines(), strict=True):
        assert words in line.split(": ", 1)[1]


@pytest.mark.basic
def test_awkward_spark_types(spark, tmp_path):
    nulls = rowdiff.compare(*(spark.sql(f"SELECT NULL AS v FROM range({rows})") for rows in (3, 5)))
    assert nulls.count == {"source": 3, "target": 5}

    def frame(rows):
        columns = f"id, s, array() AS l, map() AS m, make_ym_interval(0, {rows}) AS y, 1 AS a, 2 AS A"
        if spark.version >= "4":
            columns += f", parse_json('{json.dumps({'b': 2, 'a': 1}, sort_keys=rows == 3)}') AS j"
        structs = "SELECT id, struct(id) AS s FROM range(2)"
        return spark.sql(f"SELECT {columns} FROM range({rows}) LEFT JOIN ({structs}) USING (id)")

    result = rowdiff.compare(frame(3), frame(4), "id", out=tmp_path)
    assert {name: count for name, count in result.columns.items() if count} == {"y": 3}
    assert len(reports(tmp_path)["only_in_target/dataset"]) == 1


def test_spark_reads_and_writes_its_own_formats(spark, tmp_path):
    spark.range(20).selectExpr("id", "id * 2 AS v").write.mode("overwrite").saveAsTable("numbers")
    spark.range(21).selectExpr("id", "id * 2 AS v").write.orc(str(tmp_path / "orc"))
    sides = {"path": "numbers", "file_format": "table"}, {"path": str(tmp_path / "orc"), "file_format": "orc"}
    rowdiff.run_comparison_job(spark, job(tmp_path, [dataset(tmp_path, "d", *sides)], output_file_format="orc"))
    assert spark.read.orc(str(tmp_path / "job/overall_test_report")).first().missing_rows == {"source": 1, "target": 0}
    assert spark.read.orc(str(tmp_path / "job/only_in_target/d")).first().asDict() == {"id": 20, "v": 40}


@pytest.mark.basic
def test_inputs_are_read_once_and_a_retried_task_counts_nothing_twice(spark, tmp_path):
    log = tmp_path / "log"

    def unreliable(batches):
        from pyspark import TaskContext

        attempt = TaskContext.get().attemptNumber()
        with log.open("a") as file:
            file.write(str(attempt))
        yield from batches
        if attempt == 0:
            raise OSError("the first attempt fails at its end")

    source = spark.range(0, 1000, 1, 2).selectExpr("id", "id AS v").mapInArrow(unreliable, "id long, v long")
    target = spark.range(0, 1000, 1, 2).selectExpr("id", "if(id < 10, -1, id) AS v")
    params, output = rowdiff.DatasetParams("d", ["id"]), rowdiff.OutputConfig(tmp_path)
    found = rowdiff.run_comparison_job_from_dfs(spark, "job", source, target, params, output).datasets["d"]
    assert (found.count["source"], found.matched_count, found.duplicate_count["source"]) == (1000, 990, 0)
    assert [len(reports(tmp_path / "job")[name]) for name in ("row_lvl_test_report", "unmatched_rows/d/v")] == [
        1000,
        10,
    ]
    assert sorted(log.read_text()) == ["0", "0", "1", "1"]


def test_bad_input_is_an_error_and_leaves_no_stale_report(spark, tmp_path):
    table, other = pa.table({"id": [1], "v": [1]}), pa.table({"id": [1], "v": [2]})
    rowdiff.run_comparison_job(spark, job(tmp_path, [dataset(tmp_path, "d", table, other)]))
    before = reports(tmp_path / "job")
    short = dataset(tmp_path, "short", table, text_file(tmp_path / "a.csv", "id,v\n1\n", header=True))
    with pytest.raises(rowdiff.InputError, match="short: "):
        rowdiff.run_comparison_job(spark, job(tmp_path, [short]))
    inside = dataset(tmp_path, "d", table, {"path": str(tmp_path / "job/unmatched_rows/d/v")})
    with pytest.raises(rowdiff.OutputError, match="inside a report folder"):
        rowdiff.run_comparison_job(spark, job(tmp_path, [inside]))
    assert reports(tmp_path / "job") == before

    absent = dataset(tmp_path, "absent", table, {"path": str(tmp_path / "absent")})
    with pytest.raises(rowdiff.InputError, match="absent: "):
        rowdiff.run_comparison_job(spark, job(tmp_path, [absent, dataset(tmp_path, "d", table, table)]))
    after = reports(tmp_path / "job")
    assert "unmatched_rows/d/v" not in after
    assert [json.loads(row)["test_status"] for row in after["overall_test_report"]] == ["ERROR", "PASSED"]


def test_the_examples_in_the_manual_run(spark, lab):
    blocks = (Path(__file__).parents[2] / "docs/spark.md").read_text().split("```python\n")[1:]
    assert blocks
    exec("".join(block.split("```")[0] for block in blocks), {"spark": spark})
