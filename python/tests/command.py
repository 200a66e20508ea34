"""Runs the command as a user would: the wheel's, or the one that ROWDIFF names."""

import json
import os
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

COMMAND = [os.environ["ROWDIFF"]] if "ROWDIFF" in os.environ else [sys.executable, "-m", "rowdiff"]


def run(arguments):
    done = subprocess.run([*COMMAND, *shlex.split(arguments)], capture_output=True, text=True, timeout=200)
    assert "a bug in rowdiff" not in done.stderr, done.stderr
    return done


def compare(source, target, flags="-k id"):
    done = run(f"compare {shlex.quote(str(source))} {shlex.quote(str(target))} --json {flags}")
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)["datasets"][0]


def tally(dataset):
    """Matched, changed, only in the source, only in the target."""
    missing = dataset["missing_rows"]
    return dataset["matched_count"], dataset["changed_count"], missing["target"], missing["source"]


def same(source, target, flags="-k id"):
    dataset = compare(source, target, flags)
    assert dataset["test_status"] == "PASSED" and dataset["matched_count"], json.dumps(
        [column for column in dataset["columns"] if column["causes"]] or dataset
    )[:3000]
    return dataset


def refused(arguments, *words):
    done = run(arguments)
    assert done.returncode == 2 and all(word in done.stderr for word in words), done.stderr
    return done


def parquet(table, **settings):
    path = Path(f"table{len(list(Path().glob('table*')))}.parquet")
    pq.write_table(pa.table(table), path, **settings)
    return path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
