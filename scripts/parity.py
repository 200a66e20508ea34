"""Runs spark-data-test and rowdiff on the same jobs. Their reports may differ only as docs/spark-data-test.md lists.

`scripts/test-python` makes the environment for this, `target/spark-3-env`.
"""

import json
import random
import sys
import tempfile
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

import local_spark
import pyarrow as pa
import pyarrow.parquet as pq
from spark_data_test.jobs.comparison_job import run_comparison_job as run_theirs

import rowdiff

Json = dict[str, Any]
# Columns of a Parquet file, or the text of a CSV file.
Table = Json | str


def drifted(seed: int) -> Json:
    draw = random.Random(seed)
    keys = [key for key in range(500) if draw.random() > 0.02]
    return {
        "id": keys,
        "amount": [key + draw.choice([0.0] * 20 + [0.0625, 2.0]) for key in keys],
        "name": [draw.choice([f"name {key}"] * 20 + ["other", None]) for key in keys],
    }


def one(value: object) -> Json:
    return {"id": [1], "v": [value]}


TOLERANT = {"test_params": {"difference_tolerance": 0.1}}
ALIKE: dict[str, tuple[Table, Table, Json]] = {
    "drifted": (drifted(1), drifted(2), {}),
    "tolerant": (drifted(3), drifted(4), TOLERANT),
    "equal": (drifted(5), drifted(5), {}),
    "repeated": ({"id": [1, 1, 2], "v": [5, 5, 6]}, {"id": [1, 1, 2], "v": [5, 5, 6]}, {}),
    "csv": ("id,v\n1,5\n2,6\n3,7\n", "id,v\n1,5\n2,9\n4,7\n", {}),
}
# With the matched keys and the differing cells that spark-data-test finds, and that rowdiff finds.
LISTED: dict[str, tuple[Table, Table, Json, object, object]] = {
    "NULL against ''": ({"id": [1], "v": pa.array([None], pa.string())}, one(""), {}, (1, 0), (0, 1)),
    "joined text": ({**one("a"), "w": ["aa"]}, {**one("aa"), "w": ["a"]}, {}, (1, 0), (0, 2)),
    "NULL against a number": ({"id": [1], "v": pa.array([None], pa.int64())}, one(5), {}, (0, 0), (0, 1)),
    "NULL keys": ({"id": [1, None], "v": [1, 2]}, {"id": [1, None], "v": [1, 2]}, {}, (1, 0), (2, 0)),
    "duplicate keys": ({"id": [1, 1], "v": [1, 2]}, {"id": [1, 1], "v": [1, 3]}, {}, (1, 3), (0, 1)),
    "a tolerance on decimals": (one(Decimal("1.00")), one(Decimal("1.05")), TOLERANT, (0, 1), (1, 0)),
    "007": ("id,v\n1,007\n", "id,v\n1,7\n", {}, (1, 0), (0, 1)),
    "short CSV rows": ("id,v\n1\n2,3\n", "id,v\n1,\n2,3\n", {}, (2, 0), "error"),
    "drop_cols": ({**one(1), "w": [1]}, {**one(1), "w": [2]}, {"drop_cols": ["w"]}, "error", (1, 0)),
    "nested columns": (one({"a": 1}), one({"a": 1}), {}, "error", (1, 0)),
    "one-sided columns": ({**one(1), "w": [1]}, one(1), {}, "error", (1, 0)),
}


def dataset(folder: Path, name: str, source: Table, target: Table, params: Json) -> Json:
    def config(table: Table, side: str) -> Json:
        path = folder / f"{name}-{side}"
        if isinstance(table, str):
            path.write_text(table)
            return {"path": str(path), "file_format": "csv", "spark_options": {"header": "true", "inferSchema": "true"}}
        pq.write_table(pa.table(table), path)
        return {"path": str(path)}

    own = {"dataset_name": name, "primary_keys": ["id"], **params}
    return {"params": own, "source_config": config(source, "source"), "target_config": config(target, "target")}


def reports(run: Callable[[Json], object], datasets: list[Json], parent: Path) -> dict[str, list[Json]]:
    out = Path(tempfile.mkdtemp(dir=parent))
    run({"job_name": "job", "dataset_configs": datasets, "output_config": {"output_dir": str(out)}})
    folders = {file.parent for file in out.rglob("part-*")}
    return {str(folder.relative_to(out / "job")): pq.read_table(folder).to_pylist() for folder in folders}


def comparable(found: dict[str, list[Json]]) -> dict[str, list[str]]:
    """Without the listed differences of form."""

    def line(name: str, row: Json) -> str:
        kept = {column: cell for column, cell in row.items() if "/" not in name or column != "dataset_name"}
        ordered = {column: sorted(cell) if isinstance(cell, list) else cell for column, cell in kept.items()}
        return json.dumps(ordered).replace("MISSTING", "MISSING")

    return {
        name: sorted(line(name, row) for row in rows) for name, rows in found.items() if not name.startswith("only_in_")
    }


def outcome(run: Callable[[Json], object], datasets: list[Json], parent: Path) -> object:
    try:
        found = reports(run, datasets, parent)
    except Exception:
        return "error"
    cells = sum(row["unmatched_rows_count"] for row in found["col_lvl_test_report"])
    return found["overall_test_report"][0]["matched_count"], cells


def main(folder: Path) -> bool:
    spark = local_spark.start(1)
    runs: list[Callable[[Json], object]] = [
        lambda job: run_theirs(spark, job),
        lambda job: rowdiff.run_comparison_job(None, job),
    ]
    datasets = [dataset(folder, name, *case) for name, case in ALIKE.items()]
    theirs, ours = (comparable(reports(run, datasets, folder)) for run in runs)
    verdicts = []
    for name in sorted({*theirs, *ours}):
        verdicts.append(theirs.get(name) == ours.get(name))
        print(
            f"{name}: {'the same' if verdicts[-1] else f'{theirs.get(name, [])[:3]} AGAINST {ours.get(name, [])[:3]}'}"
        )
    for index, (name, (source, target, params, *expected)) in enumerate(LISTED.items()):
        found = [outcome(run, [dataset(folder, f"d{index}", source, target, params)], folder) for run in runs]
        verdicts.append(found == expected)
        print(f"{name}: {'as listed' if verdicts[-1] else f'{found}, NOT {expected}'}", flush=True)
    return all(verdicts)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(Path(scratch)))
