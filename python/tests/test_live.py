"""Reading by key, patches in SQL and the guide to a migration, on real servers."""

import os
import re
import shlex
import sqlite3
import subprocess
import sys
import threading
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest
from command import COMMAND, compare, parquet, refused, same, tally
from servers import psql

pytestmark = pytest.mark.usefixtures("drivers")
AWKWARD = ["it's", "'); DROP TABLE t; --", "back\\slash\\", "two\r\nlines", "", "né 😀", "A", "a", "a ", None]


@pytest.fixture(params=["postgres", "mariadb", "sqlite"])
def database(request):
    """Its URI, a function that runs SQL, and its words for some types. Its text ignores letter case."""
    if request.param == "mariadb":
        own = request.getfixturevalue("mariadb")
        return own.uri, own, {"text": "varchar(40)", "bytes": "blob", "instant": "timestamp(6) null"}
    if request.param == "sqlite":
        run = sqlite3.connect("t.db", check_same_thread=False).executescript
        return "sqlite:t.db", run, {"text": "text COLLATE NOCASE", "bytes": "blob", "instant": "text"}
    uri = request.getfixturevalue("db")
    psql(uri, "CREATE EXTENSION citext")
    return uri, lambda sql: psql(uri, sql), {"text": "citext", "bytes": "bytea", "instant": "timestamptz"}


def test_a_patch_mends_its_target_and_keys_find_their_rows(database):
    uri, run, kinds = database
    count = len(AWKWARD)
    columns = {
        "k": AWKWARD,
        "part": [1] * count,
        "raw": [bytes([0, 39, 92, n]) for n in range(count)],
        "n": [Decimal("-0.10")] * count,
        "day": [date(2026, 1, 2)] * count,
        "seen": [datetime(2026, 1, 2, 3, 4, 5, 6, UTC)] * count,
    }
    types = "k {text}, part int, raw {bytes}, n decimal(6, 2), day date, seen {instant}".format(**kinds)
    run(f"CREATE TABLE t ({types}); INSERT INTO t (k, part) VALUES ('a', 1), ('IT''S', 1), ('A', 2)")
    source, flags = parquet(columns), "-k k,part --target-option dbtable=t"
    for _ in range(2):
        assert compare(source, uri, f"{flags} --patch p.sql")["test_status"] == "FAILED"
        run(Path("p.sql").read_text())
        assert same(source, uri, flags)["matched_count"] == count
        source = parquet({**columns, "n": [Decimal(n) for n in range(count)], "raw": [None] * count})
    # More keys than one statement takes, so that `a` and `A` are asked for apart.
    keys = [*AWKWARD, *(f"B{n}" for n in range(1500))]
    for key, listed in [("k,part", {"k": keys, "part": [1] * len(keys)}), ("k", {"k": ["a", None]})]:
        found = compare(source, uri, f"-k {key} --target-option dbtable=t --only-keys {parquet(listed)}")
        assert tally(found) == (min(len(listed["k"]), count), 0, 0, 0) and found["duplicate_count"]["target"] == 0


def test_a_replica_that_lags(database):
    uri, run, _ = database
    run("""CREATE TABLE a (id int PRIMARY KEY, v int); CREATE TABLE b (id int PRIMARY KEY, v int);
        INSERT INTO a VALUES (1, 1), (2, 1), (4, 0), (5, 0); INSERT INTO b VALUES (1, 0), (2, 0), (3, 0), (5, 0)""")
    catch_up = "UPDATE b SET v = 1 WHERE id = 1; DELETE FROM b WHERE id = 3; INSERT INTO b VALUES (4, 0)"
    flags = "--source-option dbtable=a --target-option dbtable=b --recheck 3s --patch p.sql -v"
    with subprocess.Popen([*COMMAND, "compare", uri, uri, *flags.split()], stdout=-1, stderr=-1, text=True) as process:
        assert any("reading 4 keys again" in line for line in process.stderr)
        run(catch_up)
        assert process.communicate()[0].startswith("FAILED  a: 1 key changed; 3 keys in flight")
    assert len(re.findall("UPDATE|INSERT|DELETE", Path("p.sql").read_text())) == 1


def test_a_database_is_asked_for_the_listed_keys_alone(db):
    psql(db, "CREATE TABLE t AS SELECT generate_series(0, 9) id; CREATE VIEW v AS SELECT id, 1 / (id + 0) n FROM t")
    keys, target = parquet({"id": ["1", "x", "1e30", "2.5"]}), parquet({"id": [1, 2], "n": [1, 9]})
    same(db, target, f"-k id --source-option dbtable=v --only-keys {keys}")


def test_sqlite_waits_for_a_writer():
    writer = sqlite3.connect("t.db", check_same_thread=False)
    writer.executescript('CREATE TABLE t (id, "true"); INSERT INTO t VALUES (1, 2); BEGIN EXCLUSIVE')
    threading.Timer(1, writer.rollback).start()
    same("t.db", parquet({"id": [1], "true": [2]}), "-k id --source-option dbtable=t")


def test_duckdb_files_are_only_read(monkeypatch):
    with duckdb.connect("t.duckdb", config={"storage_compatibility_version": "v1.0.0"}) as own:
        own.sql("CREATE TABLE t (id int PRIMARY KEY, n hugeint, z timetz); INSERT INTO t VALUES (1, 2, '01:00:00+02')")
    truth, before = parquet({"id": [1], "n": [2], "z": ["01:00:00+02"]}), Path("t.duckdb").read_bytes()
    prefix = os.environ.get("DUCKDB_PREFIX")
    monkeypatch.delenv("CONDA_PREFIX", raising=False)
    refused(f"compare t.duckdb {truth} --source-option dbtable=t", "conda install")
    if not prefix:
        pytest.skip("DUCKDB_PREFIX does not name a conda environment that has libduckdb")
    monkeypatch.setenv("CONDA_PREFIX", prefix)
    for path in ("t.duckdb", "duckdb:t.duckdb"):
        assert same(path, truth, f"--source-option dbtable=t --only-keys {truth}")["keys"] == ["id"]
    assert Path("t.duckdb").read_bytes() == before


def test_the_guide_signs_off_a_live_migration(mariadb, db):
    mariadb(Path("fixtures/migration/mariadb.sql").read_text())
    psql(db, Path("fixtures/migration/postgres.sql").read_text())
    stop = threading.Event()

    def keep_writing():
        """Each order reaches the new database a moment after the old."""
        for key in range(1000, 9999):
            order = f"INSERT INTO orders VALUES ({key}, 1, 9.99, '2026-03-01 12:00:00')"
            mariadb(order), stop.wait(0.3), psql(db, order)
            if stop.is_set():
                return

    guide = (Path(__file__).parents[2] / "docs/migration.md").read_text()
    steps = [block.strip() for block in re.findall(r"```sh\n(.*?)```", guide, re.DOTALL)][1:]
    shown = re.findall(r"```text\n((?:PASSED|FAILED).*?)```", guide, re.DOTALL)
    start = f'rowdiff() {{ {shlex.join(COMMAND)} "$@"; }}; OLD={mariadb.uri}; NEW={db}; WRITER={db}; '
    (writer := threading.Thread(target=keep_writing)).start()
    try:
        done = [subprocess.run(["bash", "-c", start + step], capture_output=True, text=True) for step in steps]
    finally:
        stop.set(), writer.join()
    sys.stdout.writelines(own.stdout + own.stderr for own in done)
    assert [own.returncode for own in done] == [1, 0, 1, 0, 0]

    def settled(summary):
        """Without the counts that depend on the moment."""
        lines = (re.sub(r"[;,] \d+ keys? in flight|\d+ keys matched", "", line) for line in summary.splitlines())
        return [line for line in lines if "in flight" not in line and "with no difference" not in line and line]

    assert settled(done[0].stdout) == settled(shown[0]) and "1 difference accepted" in done[-1].stdout
    assert psql(db, "COPY (SELECT name FROM customers WHERE id = 2) TO STDOUT") == "Client Two\n"


def test_a_patch_leaves_computed_columns_to_the_database(database):
    uri, run, _ = database
    run("CREATE TABLE t (id int PRIMARY KEY, v int, w int GENERATED ALWAYS AS (v * 2) STORED)")
    run("INSERT INTO t (id, v) VALUES (1, 0)")
    source, flags = parquet({"id": [1, 2], "v": [1, 2], "w": [2, 4]}), "-k id --target-option dbtable=t"
    compare(source, uri, f"{flags} --patch p.sql")
    run(Path("p.sql").read_text())
    same(source, uri, flags)


@pytest.mark.parametrize(
    ("columns", "rows", "source"),
    [
        (
            "id int PRIMARY KEY, v int REFERENCES t ON DELETE CASCADE",
            "(1, NULL), (9, 1), (2, 9), (3, 2)",
            "1,\n2,1\n3,2",
        ),
        ("id interval, v text", "('1 day', 'a'), ('24 hours', 'c')", "1 day,a"),
        ("id int, v date", "(1, NULL)", "1,0044-03-15 BC\n2,0001-01-01 BC"),
    ],
)
def test_a_patch_touches_only_the_rows_that_differ(db, columns, rows, source):
    psql(db, f"CREATE TABLE t ({columns}); INSERT INTO t VALUES {rows}")
    Path("s.csv").write_text(f"id,v\n{source}\n")
    compare("s.csv", db, "-k id --target-option dbtable=t --patch p.sql")
    psql(db, Path("p.sql").read_text())
    same("s.csv", db, "-k id --target-option dbtable=t")


def test_a_patch_is_refused_if_the_server_would_change_a_value(db, mariadb):
    table = "CREATE TABLE t (id decimal(5, 0) PRIMARY KEY, v date)"
    psql(db, table), mariadb(table)
    flags = "-k id --target-option dbtable=t --patch p.sql"
    for row, uris in {"1,03/04/2024": 2, "1,now": 2, "1.4,": 2, "1,2024-01-01 10:00": 2, ",2024-01-01": 1}.items():
        Path("s.csv").write_text(f"id,v\n{row}\n")
        for uri in (mariadb.uri, db)[:uris]:
            refused(f"compare s.csv {uri} {flags}", "cannot put a value")
    mariadb("ALTER TABLE t ENGINE = MyISAM")
    refused(f"compare s.csv {mariadb.uri} {flags}", "needs transactions")


def test_a_conflict_in_sqlite_deletes_no_row():
    run = sqlite3.connect("t.db").executescript
    run("CREATE TABLE t (id PRIMARY KEY, v UNIQUE ON CONFLICT REPLACE); INSERT INTO t VALUES (1, 1), (2, 2)")
    compare(parquet({"id": [1, 2], "v": [2, 1]}), "t.db", "--target-option dbtable=t --patch p.sql")
    with pytest.raises(sqlite3.IntegrityError):
        run(Path("p.sql").read_text())


def test_mysql_reads_times_alike_by_key_and_in_a_query(mariadb):
    mariadb("CREATE TABLE t (id datetime PRIMARY KEY, v datetime); INSERT INTO t VALUES ('2020-01-01', '2020-01-02')")
    Path("s.csv").write_text("id,v\n2020-01-01T00:00:00,2020-01-02T00:00:00\n")
    for flags in ("dbtable=t --only-keys s.csv", "'query=SELECT * FROM t'"):
        assert same("s.csv", mariadb.uri, f"-k id --target-option {flags}")["matched_count"] == 1


def test_a_patch_copies_times_beside_a_zero_date(mariadb):
    mariadb("""SET sql_mode = ''; CREATE TABLE a (id int PRIMARY KEY, v timestamp NULL); CREATE TABLE b LIKE a;
        INSERT INTO a VALUES (1, 0), (2, '2020-01-01 10:00'); INSERT INTO b VALUES (2, 0)""")
    flags = "--source-option dbtable=a --target-option dbtable=b"
    refused(f"compare {mariadb.uri} {mariadb.uri} {flags} --option timeZone=Asia/Tokyo --patch p.sql", "cannot hold")
    compare(mariadb.uri, mariadb.uri, f"{flags} --patch p.sql")
    mariadb(Path("p.sql").read_text())
    same(mariadb.uri, mariadb.uri, flags)


@pytest.mark.parametrize(
    ("change", "status"),
    [("TRUNCATE t; INSERT INTO t VALUES (2.50, 1)", 0), ("ALTER TABLE t ADD w int; UPDATE t SET v = 1", 2)],
)
def test_a_table_may_be_reloaded_but_not_widened_while_keys_are_read_again(db, change, status):
    psql(db, "CREATE TABLE t (id numeric PRIMARY KEY, v int); INSERT INTO t VALUES (2.50, 0)")
    Path("s.csv").write_text("id,v\n2.50,1\n")
    flags = ["--target-option", "dbtable=t", "--only-keys", "s.csv", "--recheck", "20s", "-v"]
    with subprocess.Popen([*COMMAND, "compare", "s.csv", db, *flags], stdout=-1, stderr=-1, text=True) as process:
        assert any("reading 1 keys again" in line for line in process.stderr)
        psql(db, change)
        process.communicate()
    assert process.returncode == status
