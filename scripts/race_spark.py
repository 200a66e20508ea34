"""Times one job in spark-data-test, in rowdiff on Spark, and in rowdiff alone, and checks their answers.

usage: race_spark.py target/bench-data/sf1

`scripts/bench shuffled` makes the data. `docs/performance.md` has the commands that make the environment.
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import local_spark
import pyarrow.parquet as pq
from spark_data_test.jobs.comparison_job import run_comparison_job as run_theirs

import rowdiff


def seconds(run: Callable[[Any, Any], object], on_spark: bool, data: Path) -> float:
    dataset = {
        "params": {"dataset_name": "lineitem", "primary_keys": ["l_orderkey", "l_linenumber"]},
        "source_config": {"path": str(data / "source.parquet")},
        "target_config": {"path": str(data / "shuffled.parquet")},
    }
    spark = local_spark.start(4 * (os.cpu_count() or 1)) if on_spark else None
    with tempfile.TemporaryDirectory(dir=data) as out:
        start = time.perf_counter()
        run(spark, {"job_name": "race", "dataset_configs": [dataset], "output_config": {"output_dir": out}})
        elapsed = time.perf_counter() - start
        matched = pq.read_table(f"{out}/race/overall_test_report")["matched_count"].to_pylist()
    if spark:
        spark.stop()
    if matched != [json.loads((data / "truth.json").read_text())["matched_count"]]:
        sys.exit(f"{run.__module__} matched {matched} keys")
    return elapsed


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    ours = {
        "rowdiff alone": seconds(rowdiff.run_comparison_job, False, folder),
        "rowdiff on Spark": seconds(rowdiff.run_comparison_job, True, folder),
    }
    print(ours, file=sys.stderr)
    theirs = seconds(run_theirs, True, folder)
    print(f"| spark-data-test | {theirs:.1f} s | |")
    for name, own in ours.items():
        print(f"| {name} | {own:.1f} s | {theirs / own:.1f} |")
