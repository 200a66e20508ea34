"""Runs rowdiff and its peers in turns, checks every answer, and prints median seconds and peak memory.

`scripts/bench` installs what this needs, but for GNU time. The data takes 12 GB.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import pyarrow.parquet as pq
from workloads import DATASETS, make

PROJECT = Path(__file__).resolve().parents[1]
ROWDIFF = os.environ.get("ROWDIFF", PROJECT / "target/release/rowdiff")
HASHING = ("duckdb-hash", "polars-hash", "compara")
# The scripts write a row for every key, and so does rowdiff. compara does not, so it meets this runner.
LEAN = "rowdiff, `--only-differences`"
Json = dict[str, Any]


@dataclass(frozen=True)
class Workload:
    dataset: str
    peers: Sequence[str] = ()
    source: str = "source.parquet"
    target: str = "shuffled.parquet"
    flags: Sequence[str] = ("--memory=512MiB",)


WORKLOADS = {
    "equal": Workload("sf1", HASHING, target="rewritten.parquet"),
    "ordered": Workload("sf1", HASHING, target="ordered.parquet"),
    "ordered-csv": Workload("sf1", HASHING, "source.csv", "ordered.csv"),
    "recent": Workload("sf1", HASHING, "recent-source.parquet", "recent.parquet"),
    "recent-csv": Workload("sf1", HASHING, "source.csv", "recent.csv"),
    "heap": Workload("sf1", HASHING, "heap-source.parquet", "heap-ordered.parquet"),
    "shuffled": Workload("sf1", HASHING),
    "csv": Workload("sf1", HASHING, "source.csv", "shuffled.csv"),
    "gzip": Workload("sf1", HASHING, "source.csv.gz", "shuffled.csv.gz"),
    "mixed": Workload("sf1", HASHING, target="shuffled.csv"),
    "everywhere": Workload("sf1", ("duckdb-join", "polars-join"), target="everywhere.parquet"),
    "many-files": Workload("sf1", HASHING[:2], "source/*.parquet", "shuffled/*.parquet"),
    "large": Workload("sf10", ("duckdb-hash",)),
    "threads": Workload("sf10", flags=("--memory=512MiB", "--threads=16")),
    "wide": Workload("wide", HASHING),
    "uuid": Workload("uuid", HASHING),
    "text": Workload("text", HASHING),
    "one-thread": Workload("sf1", flags=("--memory=512MiB", "--threads=1")),
    "large-128": Workload("sf10", flags=("--memory=128MiB",)),
    "capture": Workload("sf1", ("duckdb-capture",)),
    "capture-large": Workload("sf10"),
    "mending": Workload("sf10"),
    "fingerprint": Workload("sf1", flags=()),
    "fingerprint-large": Workload("sf10", flags=()),
}


class Stopwatch:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.seconds: defaultdict[str, list[float]] = defaultdict(list)
        self.cpu_seconds: defaultdict[str, list[float]] = defaultdict(list)
        self.peak: defaultdict[str, int] = defaultdict(int)
        self.stats: dict[str, Json] = {}

    def run(self, runner: str, command: Sequence[object]) -> Json:
        figures, start = self.scratch / "figures", time.perf_counter()
        timed = ["time", "-f%U %S %M", "-o", str(figures), *map(str, command)]
        done = subprocess.run(timed, capture_output=True, text=True)
        self.seconds[runner].append(time.perf_counter() - start)
        if done.returncode and not done.stdout:
            sys.exit(f"{runner}: {done.stderr}")
        answer: Json = json.loads(done.stdout or "{}")
        user, system, kibibytes = figures.read_text().split()[-3:]
        self.cpu_seconds[runner].append(float(user) + float(system))
        self.peak[runner] = max(self.peak[runner], int(kibibytes) // 1024)
        if runner.startswith("rowdiff"):
            self.stats[runner] = answer.get("stats", {})
        return answer

    def figures(self, runner: str) -> str:
        return f"{median(self.seconds[runner]):.2f} s, {self.peak[runner]:,} MiB"


def check(runner: str, answer: Json, expected: Json) -> None:
    if wrong := {field: answer[field] for field in expected if answer[field] != expected[field]}:
        sys.exit(f"{runner} found {wrong}, not {expected}")


def peer_command(peer: str, workload: Workload, *paths: Path) -> list[object]:
    cap = ["512MiB"] if workload.dataset == "sf10" else []
    return [sys.executable, PROJECT / "scripts/peers.py", peer, DATASETS[workload.dataset].keys, *paths, *cap]


def compare(workload: Workload, source: Path, target: Path, truth: Json, watch: Stopwatch) -> None:
    out, arguments = watch.scratch / "out", ["compare", source, target, "-k", DATASETS[workload.dataset].keys]
    for peer in workload.peers:
        if peer == "compara":
            command = [Path(sys.executable).with_name(peer), *arguments, "--json", "-", "--export-dir", out]
            counts = watch.run(peer, command)["counts"]
            check(peer, {"equal": counts["matched"] - counts["changed"]}, {"equal": truth["matched_count"]})
        else:
            answer = watch.run(peer, peer_command(peer, workload, source, target, out))
            check(peer, answer, {field: truth[field] for field in answer})
        shutil.rmtree(out)
    for runner, flags in [("rowdiff", []), (LEAN, ["--only-differences"])][: 1 + ("compara" in workload.peers)]:
        (answer,) = watch.run(runner, [ROWDIFF, *arguments, "--json", "--out", out, *workload.flags, *flags])[
            "datasets"
        ]
        columns = {column["name"]: count for column in answer["columns"] if (count := column["unmatched_rows_count"])}
        check(runner, {**answer, "columns": columns}, truth)
        shutil.rmtree(out)


def capture(workload: Workload, source: Path, target: Path, truth: Json, watch: Stopwatch) -> None:
    store = watch.scratch / "store"
    load = [ROWDIFF, "capture", store, "-k", DATASETS[workload.dataset].keys, "--json", *workload.flags]
    first = watch.run("rowdiff, first load", [*load, source, "--date=2026-01-01"])
    check("the first load", first, {"inserted": truth["count"]["source"]})
    missing = truth["missing_rows"]
    changes = {"inserted": missing["source"], "updated": sum(truth["columns"].values()), "deleted": missing["target"]}
    for peer in workload.peers:
        paths = store / "snapshot/*.parquet", target, store.with_name("out")
        check(peer, watch.run(peer, peer_command(peer, workload, *paths)), changes)
        shutil.rmtree(paths[-1])
    second = watch.run("rowdiff", [*load, target, "--date=2026-01-02"])
    check("the second load", second, {**changes, "unchanged": truth["matched_count"]})
    shutil.rmtree(store)


def mending(workload: Workload, source: Path, target: Path, truth: Json, watch: Stopwatch) -> None:
    store, keys = watch.scratch / "store", DATASETS[workload.dataset].keys

    def run(runner: str, command: str, *arguments: object) -> Json:
        return watch.run(runner, [ROWDIFF, command, store, *arguments, *workload.flags])

    run("load", "capture", source, "-k", keys, "--date=2026-01-01", "--json")
    second = run("load", "capture", target, "--date=2026-01-03", "--json")
    late = run("rowdiff, `--backfill`", "capture", target, "--date=2026-01-02", "--backfill", "--json")
    check("the backfill", late, {field: second[field] for field in ("inserted", "updated", "deleted", "unchanged")})
    run("rowdiff, `export --scd2`", "export", "--scd2", "--out", watch.scratch / "versions.parquet")
    versions = pq.read_metadata(watch.scratch / "versions.parquet").num_rows
    check("the export", {"rows": versions}, {"rows": truth["count"]["source"] + late["inserted"] + late["updated"]})
    run("rowdiff, `undo`", "undo", "--to=2026-01-01", "--json")
    row = next(pq.ParquetFile(source).iter_batches(1, columns=keys.split(","))).to_pylist()[0]
    run("rowdiff, `forget`", "forget", "--json", *(f"--row={name}={value}" for name, value in row.items()))
    rows = sum(pq.read_metadata(file).num_rows for file in (store / "snapshot").iterdir())
    check("the mended store", {"rows": rows}, {"rows": truth["count"]["source"] - 1})
    shutil.rmtree(store)


def fingerprint(workload: Workload, source: Path, target: Path, truth: Json, watch: Stopwatch) -> None:
    keys, file = ["-k", DATASETS[workload.dataset].keys], watch.scratch / "source.rowdiff"
    hashed = watch.run("rowdiff", [ROWDIFF, "fingerprint", source, "--json"])
    check("the fingerprint", hashed, {"rows": truth["count"]["source"]})
    check(
        "the file",
        watch.run("rowdiff, `--out`", [ROWDIFF, "fingerprint", source, *keys, "--out", file, "--json"]),
        hashed,
    )
    for runner, side in [("rowdiff, `compare` of the tables", source), ("rowdiff, `compare` through the file", file)]:
        (answer,) = watch.run(runner, [ROWDIFF, "compare", side, target, *keys, "--json", "--memory=512MiB"])[
            "datasets"
        ]
        check(runner, answer, {field: truth[field] for field in truth if field != "columns"})


def race(name: str, runs: int, data: Path) -> None:
    workload = WORKLOADS[name]
    folder = make(workload.dataset, data)
    truth = json.loads((folder / ("truth-recent.json" if "recent" in name else "truth.json")).read_text())
    if name == "everywhere":
        truth["columns"]["l_tax"] = truth["count"]["source"] - truth["missing_rows"]["target"]
        truth["matched_count"] = 0
    if name == "equal":
        rows = truth["count"]["source"]
        truth = {"count": {"source": rows, "target": rows}, "matched_count": rows, "columns": {}}
    with tempfile.TemporaryDirectory(dir=data) as scratch:
        laps = {"capture": capture, "mending": mending, "fingerprint": fingerprint}
        watch, lap = Stopwatch(Path(scratch)), laps.get(name.removesuffix("-large"), compare)
        for _ in range(runs):
            lap(workload, folder / workload.source, folder / workload.target, truth, watch)
    ratios = [
        (median(watch.seconds[rival]) / median(watch.seconds[peer]), peer, rival)
        for peer in workload.peers
        for rival in [LEAN if peer == "compara" else "rowdiff"]
    ]
    ratio, closest, rival = max(ratios, default=(0.0, "", "rowdiff"))
    for runner, stats in watch.stats.items():
        if runner in ("rowdiff", LEAN) and runner != rival:
            continue
        against = [f"{closest}: {watch.figures(closest)}", f"{ratio:.2f}"] if closest and runner == rival else ["", ""]
        cells = [
            f"`{name}`{'' if runner == LEAN else runner.removeprefix('rowdiff')}",
            watch.figures(runner),
            f"{median(watch.cpu_seconds[runner]):.1f} s",
            f"{stats['serial_seconds'] / watch.cpu_seconds[runner][-1]:.1%}" if stats else "",
            f"{stats['spilled_bytes'] / 1e6:,.0f} MB" if stats else "",
            *against,
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)}; all by default")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--data", type=Path, default=PROJECT / "target/bench-data")
    arguments = parser.parse_args()
    if unknown := set(arguments.workloads) - WORKLOADS.keys():
        parser.error(f"there is no workload {min(unknown)}")
    print("| workload | rowdiff | CPU time | serial | spilled | closest peer | ratio |\n|---|---|---|---|---|---|---|")
    for name in arguments.workloads or WORKLOADS:
        race(name, arguments.runs, arguments.data)


if __name__ == "__main__":
    main()
