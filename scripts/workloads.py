"""Makes the benchmarks' tables: a source, and a copy with 1% of the rows changed, 0.1% gone and 0.1% new."""

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pyarrow.parquet as pq


@dataclass(frozen=True)
class Dataset:
    keys: str
    # A query, or the scale of TPC-H's lineitem.
    source: str | int
    # Each changed column with its share of the thousand fates, and its new value.
    changes: dict[str, tuple[str, str]]
    new_key: str


def lineitem(scale: int) -> Dataset:
    changes = {
        "l_extendedprice": ("0 AND 3", "(l_extendedprice + 0.01)::DECIMAL(15,2)"),
        "l_comment": ("4 AND 6", "l_comment || '!'"),
        "l_shipdate": ("7 AND 9", "l_shipdate + 1"),
    }
    return Dataset("l_orderkey,l_linenumber", scale, changes, "l_linenumber + 100 AS l_linenumber")


KINDS = ["(hash(i, {0}) % 100000)::INT", "(hash(i, {0}) % 1000000) / 100", "'code ' || hash(i, {0}) % 50"]
WIDE = ", ".join(f"{KINDS[column % 3].format(column)} AS c{column}" for column in range(299))
SPARSE = ", ".join(f"if(hash({n}, i) % 10 < 7, NULL, {KINDS[n % 3].format(n)}) AS c{n}" for n in range(12))
WORDS = "array_to_string(list_transform(range(100 + i % 400), lambda n: 'word' || hash(i, n) % 5000), ' ')"
DATASETS = {
    "sf1": lineitem(1),
    "sf10": lineitem(10),
    "wide": Dataset(
        "id", f"SELECT i AS id, {WIDE} FROM range(300000) t(i)", {"c150": ("0 AND 9", "c150 + 1")}, "-id - 1 AS id"
    ),
    "uuid": Dataset(
        "id",
        f"SELECT md5(i::TEXT)::UUID::TEXT AS id, {SPARSE} FROM range(5000000) t(i)",
        {"c0": ("0 AND 9", "coalesce(c0 + 1, 0)")},
        "md5(id)::UUID::TEXT AS id",
    ),
    "text": Dataset(
        "id",
        f"SELECT i AS id, {WORDS} AS body FROM range(250000) t(i)",
        {"body": ("0 AND 9", "body || '!'")},
        "-id - 1 AS id",
    ),
}


def make(name: str, data: Path) -> Path:
    """Returns the folder. The right counts, which follow from how the copy is made, are in its `truth.json`."""
    folder = data / name
    if not (folder / "truth.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            _write(name, folder, scratch)
    return folder


def _write(name: str, folder: Path, scratch: str) -> None:
    dataset = DATASETS[name]
    # With more threads, the largest sort runs out of memory.
    db = duckdb.connect(config={"temp_directory": scratch, "threads": 1})
    db.sql("SET enable_progress_bar = false")
    query = dataset.source
    if isinstance(query, int):
        generator = Path(sys.executable).with_name("tpchgen-cli")
        subprocess.run([generator, "parquet", f"-s{query}", "--tables=lineitem", f"--output-dir={scratch}"], check=True)
        query = f"FROM '{scratch}/lineitem.parquet'"

    def save(query: str, file: str) -> None:
        db.sql(f"COPY ({query}) TO '{folder / file}'")

    def count(where: str) -> int:
        return int(db.sql(f"SELECT count(*) FROM fated WHERE {where}").fetchall()[0][0])

    def save_truth(file: str) -> None:
        rows, gone, new = count("true"), count("fate = 10"), count("fate = 11")
        columns = {column: count(f"fate BETWEEN {fates}") for column, (fates, _) in dataset.changes.items()}
        truth = {
            "count": {"source": rows, "target": rows - gone + new},
            "matched_count": rows - gone - sum(columns.values()),
            "missing_rows": {"source": new, "target": gone},
            "columns": columns,
        }
        (folder / file).write_text(json.dumps(truth))

    def drifted(file: str, where: str = "true") -> str:
        fate = f"if({where}, hash({dataset.keys}) % 1000, 999)"
        db.sql(f"CREATE OR REPLACE VIEW fated AS SELECT *, {fate} AS fate FROM '{folder / file}'")
        edits = ", ".join(f"if(fate BETWEEN {fates}, {new}, {c}) AS {c}" for c, (fates, new) in dataset.changes.items())
        return f"""SELECT * EXCLUDE (fate) REPLACE ({edits}) FROM fated WHERE fate != 10
            UNION ALL SELECT * EXCLUDE (fate) REPLACE ({dataset.new_key}) FROM fated WHERE fate = 11"""

    save(query, "source.parquet")
    save(f"FROM ({drifted('source.parquet')}) ORDER BY hash({dataset.keys}, 7)", "shuffled.parquet")
    if name == "sf1":
        save(drifted("source.parquet", "l_orderkey < 0"), "recent-source.parquet")
        save(drifted("source.parquet", "l_orderkey > 5880000"), "recent.parquet")
        save_truth("truth-recent.json")
        save(drifted("source.parquet"), "ordered.parquet")
        save(f"FROM '{folder}/source.parquet' ORDER BY hash({dataset.keys}, 9)", "heap-source.parquet")
        save(drifted("heap-source.parquet"), "heap-ordered.parquet")
        raised = "(l_tax + 0.01)::DECIMAL(15,2) AS l_tax"
        save(f"SELECT * REPLACE ({raised}) FROM '{folder}/shuffled.parquet'", "everywhere.parquet")
        pq.write_table(pq.read_table(folder / "source.parquet"), folder / "rewritten.parquet", row_group_size=200_000)
        for stem in ("source", "ordered", "shuffled", "recent"):
            save(f"FROM '{folder}/{stem}.parquet'", f"{stem}.csv")
        for stem in ("source", "shuffled"):
            subprocess.run(["gzip", "-1kf", folder / f"{stem}.csv"], check=True)
            _scatter(folder / f"{stem}.parquet", folder / stem, 2000)
    save_truth("truth.json")


def _scatter(file: Path, folder: Path, files: int) -> None:
    table = pq.read_table(file)
    rows = len(table) // files + 1
    folder.mkdir(exist_ok=True)
    for part, start in enumerate(range(0, len(table), rows)):
        pq.write_table(table.slice(start, rows), folder / f"part-{part:05}.parquet")
