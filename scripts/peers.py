"""The same work, written for DuckDB and Polars.

usage: peers.py PEER KEYS SOURCE TARGET OUT [MEMORY]

A comparison writes a row report and each column's unmatched rows. `join` compares the columns in one full join;
`hash` joins 64-bit row hashes and fetches the rows that differ. All assume unique keys, and none looks for causes.
"""

import json
import sys
from pathlib import Path
from typing import Any

PEER, KEY_LIST, SOURCE, TARGET, OUT, *MEMORY = sys.argv[1:]
KEYS = KEY_LIST.split(",")
CSV = (".csv", ".csv.gz")
Counts = dict[str, Any]


def connect() -> tuple[Any, list[str]]:
    """DuckDB with the views `s` and `t`, and the columns to compare."""
    import duckdb

    limit = {"memory_limit": MEMORY[0]} if MEMORY else {}
    db = duckdb.connect(config={"temp_directory": f"{OUT}/tmp", "preserve_insertion_order": False, **limit})
    db.sql("SET enable_progress_bar = false")
    for name, path in (("s", SOURCE), ("t", TARGET)):
        scan = f"'{path}'"
        if SOURCE.endswith(CSV):
            scan = f"read_csv('{path}', all_varchar=true)"
        elif path.endswith(CSV):
            scan = f"read_csv('{path}', types={[str(kind) for kind in db.table('s').types]})"
        db.sql(f"CREATE VIEW {name} AS FROM {scan}")
    return db, [column for column in db.table("t").columns if column not in KEYS]


def hashes_joined(columns: list[str]) -> str:
    hashed = f"SELECT {KEY_LIST}, hash({', '.join(columns)}) AS h FROM"
    return f"({hashed} s) s FULL JOIN ({hashed} t) t USING ({KEY_LIST})"


def with_duckdb() -> Counts:
    db, columns = connect()
    status = f"""CASE WHEN s.{KEYS[0]} IS NULL THEN 'MISSING_AT_SOURCE'
        WHEN t.{KEYS[0]} IS NULL THEN 'MISSING_AT_TARGET' ELSE 'PRESENT_IN_BOTH' END AS status"""
    report = f"'{OUT}/rows.parquet'"
    differing = f"FROM {report} WHERE NOT matched AND status = 'PRESENT_IN_BOTH'"
    if PEER.endswith("join"):
        differs = {c: f"s.{c} IS DISTINCT FROM t.{c}" for c in columns}
        both = f"s.{KEYS[0]} IS NOT NULL AND t.{KEYS[0]} IS NOT NULL"
        values = ", ".join(
            f"if({both} AND {differs[c]}, {side}.{c}, NULL) AS {c}_{side}" for c in columns for side in "st"
        )
        db.sql(f"""COPY (SELECT {KEY_LIST}, {status}, NOT ({" OR ".join(differs.values())}) AS matched, {values}
            FROM s FULL JOIN t USING ({KEY_LIST})) TO {report}""")
        db.sql(f"CREATE TABLE changed AS {differing}")
    else:
        db.sql(f"""COPY (SELECT {KEY_LIST}, {status}, s.h IS NOT DISTINCT FROM t.h AS matched
            FROM {hashes_joined(columns)}) TO {report}""")
        db.sql(f"CREATE TABLE suspects AS SELECT {KEY_LIST} {differing}")
        values = ", ".join(f"{side}.{c} AS {c}_{side}" for c in columns for side in "st")
        s, t = (f"(FROM {side} SEMI JOIN suspects USING ({KEY_LIST})) {side}" for side in "st")
        db.sql(f"CREATE TABLE changed AS SELECT {KEY_LIST}, {values} FROM {s} JOIN {t} USING ({KEY_LIST})")
    counts = db.sql(f"SELECT {', '.join(f'count_if({c}_s IS DISTINCT FROM {c}_t)' for c in columns)} FROM changed")
    unmatched = {column: count for column, count in zip(columns, counts.fetchall()[0], strict=True) if count}
    for c in unmatched:
        db.sql(
            f"""COPY (SELECT {KEY_LIST}, {c}_s, {c}_t FROM changed WHERE {c}_s IS DISTINCT FROM {c}_t)
            TO '{OUT}/{c}.parquet'"""
        )
    return {"matched_count": db.sql(f"SELECT count_if(matched) FROM {report}").fetchall()[0][0], "columns": unmatched}


def capture_with_duckdb() -> Counts:
    """The source is yesterday's snapshot, with its audit columns."""
    db, columns = connect()
    operation = "CASE WHEN s.h IS NULL THEN 'I' WHEN t.h IS NULL THEN 'D' ELSE 'U' END AS row_opern"
    db.sql(
        f"""CREATE TABLE changes AS SELECT {KEY_LIST}, {operation} FROM {hashes_joined(columns)}
        WHERE s.h IS DISTINCT FROM t.h"""
    )
    db.sql(f"CREATE TABLE arrived AS FROM t JOIN changes USING ({KEY_LIST})")
    db.sql(f"""COPY (SELECT * REPLACE ('N' AS row_opern) FROM s ANTI JOIN changes USING ({KEY_LIST})
        UNION ALL SELECT *, DATE '2026-01-02' FROM arrived) TO '{OUT}/snapshot.parquet'""")
    db.sql(f"""COPY (FROM arrived UNION ALL SELECT * EXCLUDE (rec_eff_dt) REPLACE ('D' AS row_opern)
        FROM s SEMI JOIN (FROM changes WHERE row_opern = 'D') USING ({KEY_LIST})) TO '{OUT}/history.parquet'""")
    counts = dict(db.sql("SELECT row_opern, count(*) FROM changes GROUP BY ALL").fetchall())
    return {"inserted": counts["I"], "updated": counts["U"], "deleted": counts["D"]}


def with_polars() -> Counts:
    import polars as pl

    s = pl.scan_csv(SOURCE, infer_schema=False) if SOURCE.endswith(CSV) else pl.scan_parquet(SOURCE)
    t = pl.scan_csv(TARGET, schema=s.collect_schema()) if TARGET.endswith(CSV) else pl.scan_parquet(TARGET)
    columns, by_hash = [column for column in s.collect_schema() if column not in KEYS], PEER.endswith("hash")
    left, right = (
        (side.select(*KEYS, h=pl.struct(columns).hash()) if by_hash else side).with_columns(here=pl.lit(True))
        for side in (s, t)
    )
    joined = left.join(right, on=KEYS, how="full", coalesce=True, suffix="_t").with_columns(
        status=pl.when(pl.col("here").is_null())
        .then(pl.lit("MISSING_AT_SOURCE"))
        .when(pl.col("here_t").is_null())
        .then(pl.lit("MISSING_AT_TARGET"))
        .otherwise(pl.lit("PRESENT_IN_BOTH")),
        matched=pl.all_horizontal(pl.col(c).eq_missing(pl.col(f"{c}_t")) for c in (["h"] if by_hash else columns)),
    )
    rows = joined.select(*KEYS, "status", "matched")
    report = rows.sink_parquet(f"{OUT}/rows.parquet", compression="snappy", maintain_order=False, lazy=True)
    _, changed = pl.collect_all(
        [report, joined.filter(~pl.col("matched"), status="PRESENT_IN_BOTH")], engine="streaming"
    )
    if by_hash:
        left, right = (side.join(changed.lazy(), on=KEYS, how="semi") for side in (s, t))
        changed = left.join(right, on=KEYS, suffix="_t").collect(engine="streaming")
    unmatched = {}
    for column in columns:
        if (cells := changed.filter(pl.col(column).ne_missing(pl.col(f"{column}_t")))).height:
            cells.select(*KEYS, column, f"{column}_t").write_parquet(f"{OUT}/{column}.parquet")
            unmatched[column] = cells.height
    matched = pl.scan_parquet(f"{OUT}/rows.parquet").select(pl.sum("matched")).collect().item()
    return {"matched_count": matched, "columns": unmatched}


if __name__ == "__main__":
    Path(OUT).mkdir(parents=True, exist_ok=True)
    run = capture_with_duckdb if PEER == "duckdb-capture" else with_duckdb if PEER.startswith("duckdb") else with_polars
    print(json.dumps(run()))
