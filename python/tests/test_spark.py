"""Spark must write the reports that the engine writes on one machine."""

import csv
import datetime
import json
import random
import uuid
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import rowdiff

COUNTS = (
    "test_status",
    "count",
    "matched_count",
    "changed_count",
    "duplicate_count",
    "missing_rows",
    "columns",
    "malformed_rows",
)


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
    assert found["rules"].passed and len(found["widths"].duplicated_keys["source"]) == 5
    assert all(found[name].matched_count and found[name].duplicate_count["source"] for name in ("widths", "text"))


def test_no_key_masks_and_one_sided_columns(spark, tmp_path, monkeypatch):
    monkeypatch.setenv("ROWDIFF_MASK_SALT", "salt")
    source, target = messy(5, pa.int64()), messy(6, pa.int32()).drop_columns("tags")
    datasets = [
        dataset(tmp_path, "keyless", source, target, [], select_cols=["id", "price"]),
        dataset(tmp_path, "near", source, target, [], select_cols=["id", "price"], tolerance={"price": 1}),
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
def test_quotes_count_and_lenient_modes_are_counted(spark, tmp_path):
    def text(name, rows, **options):
        return text_file(tmp_path / f"{name}.csv", rows, **{"columns": "id,v", **options})

    nulls = pa.table({"id": [1, 2, 3], "v": pa.array([None] * 3, pa.string())})
    blob = pa.table({"id": [1], "v": [b"\xde\xad"]})
    datasets = [
        dataset(tmp_path, "empty", text("a", '1,""\n2,\n', nullValue=""), text("b", "1,\n2,\n")),
        dataset(tmp_path, "markers", nulls, text("c", "1,NA\n2,\\N\n3,\n", nullValue=["NA", "\\N"])),
        dataset(tmp_path, "dropped", nulls, text("d", "1,\n2,\n3,\n4,x,y\n5\n", mode="DROPMALFORMED"), drop_cols=["v"]),
        dataset(tmp_path, "padded", nulls, text("e", "1,\n2\n3,\n", mode="PERMISSIVE")),
        dataset(tmp_path, "base64", blob, text("f", "1,3q0=\n", binaryFormat="base64")),
    ]
    found = both_ways(spark, tmp_path, datasets)
    assert [name for name in found if not found[name]] == ["empty"] and found["dropped"].malformed_rows["target"] == 2
    assert sorted(found["empty"].causes[0].by_side.values()) == [0, 1]


def test_typed_text_and_unordered_lists_meet_as_keys(spark, tmp_path):
    def table(spell, rows):
        return pa.table({name: [spell(*pair(row)) for row in range(rows)] for name, pair in spellings.items()})

    spellings = {
        "u": lambda row: (str(uuid.UUID(int=row)), uuid.UUID(int=row).hex),
        "j": lambda row: (f'{{"a":{row},"b":1}}', f'{{"b": 1.0, "a": {row}}}'),
        "b": lambda row: (f"{row:02x}", f"0x{row:02X}"),
        "l": lambda row: ([row, 99], [99, row]),
    }
    rules = {"types": {"u": "uuid", "j": "json", "b": "binary"}, "ignore_order": True}
    params = dataset(tmp_path, "d", table(lambda a, b: a, 20), table(lambda a, b: b, 21), spellings, **rules)
    found = rowdiff.run_comparison_job(spark, job(tmp_path, [params])).datasets["d"]
    assert (found.matched_count, found.missing_rows) == (20, {"source": 1, "target": 0})
    assert json.loads(reports(tmp_path / "job")["only_in_target/d"][0])["u"] == uuid.UUID(int=20).hex


@pytest.mark.basic
def test_times_without_a_zone_are_in_the_sessions(spark, tmp_path):
    instant = pa.table({"id": [1], "v": [datetime.datetime(2026, 1, 1, 17, tzinfo=datetime.timezone.utc)]})
    noon = text_file(tmp_path / "a.csv", "id,v\n1,2026-01-01 12:00:00\n", header=True)
    in_utc = {**noon, "spark_options": {"header": True, "timezone": "UTC"}}
    # The session's clocks skip the first, which must not become the second.
    gap = [pa.table({"id": [1], "v": [datetime.datetime(2026, 3, 8, hour, 30)]}) for hour in (2, 3)]
    datasets = [
        dataset(tmp_path, *sides) for sides in (("session", instant, noon), ("own", instant, in_utc), ("gap", *gap))
    ]
    found = rowdiff.run_comparison_job(spark, job(tmp_path, datasets)).datasets
    assert [name for name in found if found[name]] == ["session"]
    local, params = pa.table({"id": [1], "v": ["2026-01-01 12:00"]}), rowdiff.DatasetParams("d", ["id"])
    assert rowdiff.run_comparison_job_from_dfs(spark, "job", instant, local, params, rowdiff.OutputConfig(tmp_path))


def test_the_next_job_finishes_a_swap_that_was_cut_short(spark, tmp_path, monkeypatch):
    from rowdiff._spark.reports import Folders

    table, other, rename = pa.table({"id": [1], "v": [1]}), pa.table({"id": [1], "v": [2]}), Folders.rename
    rowdiff.run_comparison_job(None, job(tmp_path, [dataset(tmp_path, "d", table, other)]))

    def only_outwards(self, old, new):
        if old.startswith(".rowdiff-staging"):
            raise OSError("the connection dropped")
        rename(self, old, new)

    with monkeypatch.context() as patch, pytest.raises(rowdiff.OutputError, match="the connection dropped"):
        patch.setattr(Folders, "rename", only_outwards)
        rowdiff.run_comparison_job(spark, job(tmp_path, [dataset(tmp_path, "d", table, table)]))
    assert not (tmp_path / "job/overall_test_report").exists()
    with pytest.raises(rowdiff.InputError):
        rowdiff.run_comparison_job(
            spark, job(tmp_path, [dataset(tmp_path, "d", table, {"path": str(tmp_path / "no")})])
        )
    after = reports(tmp_path / "job")
    assert len(after) == 3 and json.loads(after["overall_test_report"][0])["test_status"] == "PASSED"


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


def test_json_strings_and_masked_headers_are_read_as_on_one_machine(spark, tmp_path, monkeypatch):
    monkeypatch.setenv("ROWDIFF_MASK_SALT", "salt")
    string = text_file(tmp_path / "a.json", '{"id":1,"v":"1"}', "json")
    number = text_file(tmp_path / "b.json", '{"id":1,"v":1}', "json")
    headless = text_file(tmp_path / "c.csv", "id,SECRET\n2,x\n", header=True)
    datasets = [
        dataset(tmp_path, "json", string, number, types={"v": "json"}),
        dataset(tmp_path, "masked", string, headless, mask=["v"]),
    ]
    found = both_ways(spark, tmp_path, datasets)
    assert found["json"].columns == {"v": 1} and found["masked"].columns_only_in["target"] == ["column_2"]


def test_limits_and_renderings_work_and_the_rest_is_refused_by_name(spark, tmp_path):
    source, target = pa.table({"id": [1, 2], "v": [1, 2]}), pa.table({"id": [1, 2], "v": [1.0, 3.0]})
    limits = {"within": {"max_different": "50%"}, "short": {"max_different": 1, "min_rows": 3}}
    datasets = [dataset(tmp_path, name, source, target, **rules) for name, rules in limits.items()]
    found = both_ways(spark, tmp_path, datasets)
    assert found["within"].within_limit and found["within"].type_changes and not found["short"]
    files = {"junit": str(tmp_path / "j.xml"), "markdown": str(tmp_path / "s.md")}
    rowdiff.run_comparison_job(spark, {**job(tmp_path, datasets[1:]), "output_config": files})
    assert all("fewer than 3 rows" in Path(file).read_text() for file in files.values())

    refused = {"tables": True, "where": "id = 1", "patch": "p.csv", "checksums": True, "check_types": True}
    datasets = [dataset(tmp_path, field, source, target, **{field: value}) for field, value in refused.items()]
    with pytest.raises(rowdiff.InputError) as raised:
        rowdiff.run_comparison_job(spark, job(tmp_path, datasets))
    assert all(f"{field} is not supported on Spark" in str(raised.value) for field in refused)


def test_what_spark_would_misread_is_refused(spark, tmp_path):
    table = pa.table({"id": [1], "v": ["x"]})
    (tmp_path / "delta/_delta_log").mkdir(parents=True)
    pq.write_table(table, tmp_path / "delta/part.parquet")
    (tmp_path / "latin.csv").write_bytes(b"id,v\n1,caf\xe9\n")
    pd.DataFrame({"v": ["x"]}, pd.RangeIndex(1, 2, name="id")).to_parquet(tmp_path / "range.parquet")
    pd.DataFrame({"id": [1], "v": [pd.Period("2024-01")]}).to_parquet(tmp_path / "period.parquet")
    sides = {
        "nullValue": text_file(tmp_path / "quoted.csv", 'id,v\n1,"\\\\N"\n', header=True, nullValue=["NA", "\\N"]),
        "dialect": text_file(tmp_path / "dump.csv", "1\tx\n", dialect="postgres-text"),
        "columns": text_file(tmp_path / "bare.csv", "1,x\n", columns="id"),
        "every row": text_file(tmp_path / "long.csv", "id,v\n1,x,y\n", header=True, mode="DROPMALFORMED"),
        "no mode": text_file(tmp_path / "bad.json", '{"id":1,"v":"x"}\n{"id"', "json", mode="DROPMALFORMED"),
        "pandas index": {"path": str(tmp_path / "range.parquet")},
        "pandas.period": {"path": str(tmp_path / "period.parquet")},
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
    with pytest.raises(rowdiff.InputError, match="by_position"):
        rowdiff.run_comparison_job(spark, job(tmp_path, [dataset(tmp_path, "d", table, table, by_position=True)]))
    dropped = dataset(tmp_path, "d", table, sides["pandas.period"], drop_cols=["v"])
    assert rowdiff.run_comparison_job(spark, job(tmp_path, [dropped]))


@pytest.mark.basic
def test_what_spark_passes_over_is_refused_or_shown(spark, tmp_path):
    table = pa.table({"id": [1], "v": ["x"]})
    for name in ("late/part.parquet", "late/_late.parquet", "keyed/v=x/part.parquet"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(table, tmp_path / name)

    def side(folder, **options):
        return {"path": str(tmp_path / folder), "spark_options": options}

    sides = {
        "late.parquet": side("late"),
        "time_zone": side("keyed", time_zone="UTC"),
        "recursiveFileLookup": side("keyed", recursiveFileLookup=True),
    }
    with pytest.raises(rowdiff.InputError) as raised:
        rowdiff.run_comparison_job(
            spark, job(tmp_path, [dataset(tmp_path, name, table, sides[name]) for name in sides])
        )
    assert all(
        words in line.split(": ", 1)[1] for words, line in zip(sides, str(raised.value).splitlines(), strict=True)
    )
    shown = [
        dataset(tmp_path, "glob", table, side("late", pathGlobFilter="part*")),
        dataset(tmp_path, "same", side("keyed"), side("keyed")),
    ]
    result = rowdiff.run_comparison_job(spark, job(tmp_path, shown))
    assert result.summary().splitlines()[0].endswith("2 columns left out, 1 file left out, table compared with itself")
    assert not rowdiff.compare(spark.range(0), spark.range(0)).passed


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
