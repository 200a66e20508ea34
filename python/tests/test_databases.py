"""PostgreSQL on 127.0.0.1, and SQLite, through the drivers that pip installed."""

import json
import random
import shlex
import shutil
import sqlite3
import struct
import subprocess
from decimal import Decimal
from pathlib import Path

import adbc_driver_postgresql
import pyarrow as pa
import pytest
from command import compare, parquet, refused, run, same, tally
from servers import PASSWORD, option, psql

pytestmark = pytest.mark.usefixtures("drivers")

# Each type, with values that all differ.
TYPES = {
    "numeric(12,2)": ["1.5", "-9999999999.99", "0"],
    "numeric(60,25)": ["1e-25", "12345678901234567890123456789012345.5", "10000"],
    "numeric": ["1.50", "NaN", "-Infinity", "1e-100", "1e100", "100010000.00010000"],
    "numeric(3,-2)": ["12300", "100"],
    "float4": ["0.1", "NaN", "Infinity"],
    "float8": ["0.30000000000000004", "0.3", "5e-324"],
    "date": ["infinity", "-infinity", "0044-03-15", "0044-03-15 BC", "0001-01-01", "20000-01-01"],
    "timestamp": ["infinity", "-infinity", "1999-12-31 23:59:59.999999", "0044-03-15 12:00 BC"],
    "timestamptz": ["infinity", "2026-01-01 00:00+02", "2026-01-01 00:00+03", "0044-03-15 12:00+00 BC"],
    "time": ["00:00", "23:59:59.999999", "24:00:00"],
    "money": ["1234.5", "-0.25", "0"],
    '"char"': ["a", "b", "\\303"],
    "timetz": ["01:02:03+02", "01:02:03+03"],
    "interval": ["1 month", "30 days", "-1 days +00:00:00.000001"],
    "inet": ["10.0.0.1", "10.0.0.1/8", "::1"],
    "macaddr": ["08:00:2b:01:02:03", "08:00:2b:01:02:04"],
    "oid": ["4000000000", "1"],
    "varbit": ["101", "1010"],
    "char(3)": ["a", "b"],
    "bytea": ["\\x00ff", ""],
    "jsonb": ['{"a": null}', "{}", "null", '"null"'],
    "mood": ["sad", "glad"],
    "mood[]": ["{sad}", "{sad,glad}"],
    "pair": ["(1,a)", "(,)"],
    "int4range": ["[1,3)", "empty"],
    "int[]": ["{1,NULL}", "{}", "{1}"],
    "date[]": ["{infinity}", "{-infinity}"],
    "numeric[]": ["{1.5,2}", "{{1.5},{2}}"],
    "xml": ["<a/>", "<b/>"],
}


def test_every_type_equals_its_export_and_no_other_value(db):
    names, rows = [f"c{n}" for n in range(len(TYPES))], 7
    cells = [[f"'{value}'" for value in values] + ["NULL"] * (rows - len(values)) for values in TYPES.values()]
    tuples = ", ".join(f"({row}, {', '.join(column[row] for column in cells)})" for row in range(rows))
    columns = ", ".join(f"{name} {kind}" for name, kind in zip(names, TYPES, strict=True))
    psql(db, "CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TYPE pair AS (a int, b text)")
    psql(db, f"CREATE TABLE t (id int PRIMARY KEY, {columns}); INSERT INTO t VALUES {tuples}")
    Path("t.csv").write_text(psql(db, "COPY t TO STDOUT CSV HEADER"))
    for key in ("", "-k c2"):
        flags = f"{key} --source-option dbtable=t --target-option dialect=postgres-csv --allow-duplicates"
        same(db, "t.csv", flags)
    shifted = option("target", "query", f"SELECT (id + 1) % {rows} AS id, {', '.join(names)} FROM t;\n")
    found = compare(db, db, f"--source-option dbtable=t {shifted}")["columns"]
    counts = [column["unmatched_rows_count"] for column in found]
    assert dict(zip(TYPES, counts, strict=True)) == {kind: len(values) + 1 for kind, values in TYPES.items()}


def test_money_and_another_encoding(server):
    psql(f"{server}/postgres", "CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    psql(f"{server}/latin", "CREATE TABLE t AS SELECT 1 AS id, 'é' AS v, 1234.5::money AS m")
    same(f"{server}/latin", parquet({"id": [1], "v": ["é"], "m": [Decimal("1234.5")]}), "--source-option dbtable=t")


@pytest.mark.parametrize(
    ("value", "cast"),
    [
        ("'{{1,2},{3,4}}'::int[]", "text"),
        ("'[0:1]={1,2}'::int[]", "text"),
        ("'NaN'::numeric(5,2)", "numeric"),
        ("'294276-01-01'::timestamp", "text"),
    ],
)
def test_what_the_driver_bends_is_refused_with_a_cast(db, value, cast):
    query = shlex.quote(f"query=SELECT 1 AS id, {value} AS v")
    refused(f"compare {db} {db} --option {query}", f'"v"::{cast}')
    same(db, db, f"--option {query} --drop v")
    same(db, db, "--option " + shlex.quote(f"query=SELECT ({value})::{cast} AS v"))


def test_a_query_that_dies_late_is_no_shorter_table(db):
    target = parquet({"id": [1], "v": [0]})
    for failure, words in [
        ("1 / (1000001 - i)", "division by zero"),
        ("pg_terminate_backend(pg_backend_pid())::int", "failed"),
    ]:
        query = f"SELECT i AS id, CASE WHEN i > 1000000 THEN {failure} END AS v FROM generate_series(1, 1000001) i"
        refused(f"compare {db} {target} -k id {option('source', 'query', query)}", words)


def test_nothing_is_written_or_hidden(db):
    psql(db, "CREATE TABLE t AS SELECT 1 AS id; CREATE SEQUENCE s")
    for query in [
        "DELETE FROM t RETURNING id",
        "SELECT nextval('s')",
        "SELECT 1) AS t; COMMIT; DROP TABLE t; SELECT (1",
    ]:
        refused(f"compare {db} {db} --option {shlex.quote(f'query={query}')}", "failed")
    same(db, parquet({"id": [1]}), "--source-option dbtable=t")
    psql(db, "CREATE ROLE clerk; GRANT SELECT ON t TO clerk; ALTER TABLE t ENABLE ROW LEVEL SECURITY")
    refused(f"compare '{db}?options=-crole%3Dclerk' {db} --option dbtable=t", "row-level security")
    refused(f"compare '{db}?options=-crole%3Dclerk' {db} --option 'dbtable=(SELECT * FROM t) u'", "row-level security")


def test_a_primary_key_pairs_the_rows(db):
    psql(
        db,
        """CREATE SCHEMA s; CREATE TABLE s."It's" (v float8, b int, a int, PRIMARY KEY (a, b));
        INSERT INTO s."It's" VALUES (1, 2, 3)""",
    )
    near = parquet({"a": [3], "b": [2], "v": [1.01]})
    for name in ["s.It's", '''s."It's"''']:
        result = same(near, db, f"{option('target', 'dbtable', name)} --tolerance 0.1")
        assert result["keys"] == ["a", "b"] and "target's primary key" in str(result["notes"])
    table = option("source", "dbtable", "s.It's")
    assert same(db, near, f"{table} --drop a,v")["keys"] == []
    assert compare(db, parquet({"v": [1]}), table)["columns_only_in"]["source"] == ["b", "a"]
    assert "primary key" in run(f"capture store {db} {table.replace('--source-', '--')}").stderr
    refused(f"compare {db} {near} --source-option dbtable=nope", "no table 'nope'")


def test_a_schema_is_a_set_of_tables(db):
    psql(
        db,
        """CREATE TABLE a (id int PRIMARY KEY, v float8) PARTITION BY RANGE (id); CREATE VIEW seen AS SELECT 1;
        CREATE TABLE a0 PARTITION OF a DEFAULT; INSERT INTO a VALUES (1, 1); CREATE TABLE "B.c" AS SELECT 1 AS n;
        CREATE SCHEMA copy; CREATE TABLE copy.a AS SELECT id, v + 0.01 AS v FROM a""",
    )
    done = run(
        f"compare {db} {db} --tables --source-option dbtable=public --target-option dbtable=copy --tolerance 0.1 --json"
    )
    report = json.loads(done.stdout)
    assert [(own["dataset_name"], own["keys"], own["test_status"]) for own in report["datasets"]] == [
        ("a", ["id"], "PASSED")
    ]
    assert (done.returncode, report["tables_only_in"]["source"]) == (1, ["B.c", "seen"])
    refused(f"compare {db} {db} --tables", "'copy'", "dbtable")
    psql(db, "DROP SCHEMA copy CASCADE")
    assert run(f"compare {db} {db} --tables").returncode == 0
    refused(f"compare {db} {db} --tables --option dbtable=nope", "no schema 'nope'")
    refused(f"compare {db} {db}", "dbtable", "'B.c', 'a'")


def test_partitions_and_heirs_lose_no_row_and_gain_no_duplicate(db):
    psql(
        db,
        """CREATE SCHEMA away; CREATE SCHEMA bare; CREATE TABLE away.p (id int) PARTITION BY RANGE (id);
        CREATE TABLE p0 PARTITION OF away.p DEFAULT; CREATE TABLE a (id int PRIMARY KEY);
        CREATE TABLE heir () INHERITS (a); INSERT INTO a VALUES (1); INSERT INTO heir VALUES (1);
        CREATE TABLE bare.a AS TABLE a; CREATE TABLE bare.heir AS TABLE heir""",
    )
    other = db.replace("postgresql:", "postgresql+psycopg2:")
    schemas = "--source-option dbtable=public --target-option dbtable=bare"
    report = json.loads(run(f"compare {db} {other} --tables {schemas} --json").stdout)
    assert report["tables_only_in"]["source"] == ["p0"]
    assert [(own["matched_count"], own["test_status"]) for own in report["datasets"]] == [(2, "PASSED"), (1, "PASSED")]


def test_no_password_reaches_any_output(db, monkeypatch):
    psql(db, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    bare = db.replace(":only%2Ffor%40this-test", "")
    files = "--out out --html out.html --markdown out.md --junit out.xml --suggest out.json"
    runs = [
        run(f"compare {db} '{bare}?password=only%2Ffor%40this-test' --option dbtable=t --json -v {files}"),
        run(f"capture out-store {db} --option dbtable=t -v"),
        run(f"compare {db} {db} --tables"),
        refused(f"compare {db}x {db} --option dbtable=t", "cannot connect"),
        refused(f"compare {db.replace('%2F', '%zz')} {db} --option dbtable=t", "cannot connect"),
        refused(f"compare {db.replace('%2F', '/').replace('%40', '@')} {db} --option dbtable=t", "percent-encode"),
    ]
    assert [done.returncode for done in runs[:3]] == [0, 0, 0]
    written = [path.read_bytes() for top in Path().glob("out*") for path in [top, *top.rglob("*")] if path.is_file()]
    assert not any(
        b"this-test" in text for text in [*written, *((done.stdout + done.stderr).encode() for done in runs)]
    )
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    assert run("run out.json").returncode == 0
    query = shlex.quote("query=SELECT ('secret' || id)::int AS id FROM t")
    assert "secret" not in refused(f"compare {bare} {bare} --option {query} --mask id").stderr


def test_python_takes_a_uri(db, monkeypatch):
    import rowdiff

    monkeypatch.delenv("VIRTUAL_ENV")
    result = rowdiff.compare(
        db.rsplit("/", 1)[0] + "/postgres", pa.table({"id": [1]}), options={"query": "SELECT 1 id"}
    )
    assert result.passed and "this-test" not in result.summary()


def test_any_other_driver(db):
    """PostgreSQL's own stands in for one, under a name and with a connection string that do not give it away."""
    library = next(Path(adbc_driver_postgresql.__file__).parent.glob("*.so"))
    Path("other.toml").write_text(f"manifest_version = 1\n[Driver]\nshared = '{library}'\n")
    psql(db, 'CREATE TABLE "a b" (id int PRIMARY KEY, v text); INSERT INTO "a b" VALUES (1, \'x\')')
    address, name = db.rsplit("@127.0.0.1:")[1].split("/")
    string = f"host=127.0.0.1 port={address} user=tester password={PASSWORD} dbname={name}"
    result = same(string, parquet({"id": [1], "v": ["x"]}), "--option driver=other.toml --source-option 'dbtable=a b'")
    assert result["keys"] == ["id"] and "this-test" not in json.dumps(result)
    assert run(f"compare '{string}' {db} --tables --source-option driver=other.toml").returncode == 0
    refused(f"compare '{string}' {db} --option driver=nonesuch --option dbtable=t", "dbc install nonesuch")


def sqlite(name, values):
    with sqlite3.connect(name) as db:
        db.execute("CREATE TABLE t (id INTEGER PRIMARY KEY, v)")
        db.executemany("INSERT INTO t VALUES (?, ?)", enumerate(values))
    return f"sqlite:{name}"


def test_sqlite_keeps_every_bit_of_a_double():
    pick = random.Random(1)
    values = [struct.unpack("d", pick.randbytes(8))[0] for _ in range(20_000)] + [pick.random() for _ in range(20_000)]
    values = [value for value in values if value == value] + [5e-324, 1.7976931348623157e308, float("-inf"), 1]
    same(sqlite("a b?.db", values), parquet({"id": range(len(values)), "v": values}), "--source-option dbtable=T")


def test_sqlite_columns_may_mix_types():
    late = [None] * 2000
    values = [2**53 + 1, 0.1234567890123, "a\0b", b"\0\xff", "", "007"]
    others = [2**53, 0.1234567890124, "a\0c", b"\0\xfe", None, 7]
    first, second = sqlite("a.db", late + values), sqlite("b.db", late + others)
    shutil.copy("a.db", "c.db")
    same(first, "sqlite:///c.db", "--option dbtable=t")
    assert tally(compare(first, second, "--option dbtable=t")) == (2000, 6, 0, 0)
    assert run(f"compare {first} sqlite://{Path('c.db').absolute()} --tables").returncode == 0


def test_sqlite_is_only_read():
    table = sqlite("a.db", [1])
    before = Path("a.db").read_bytes()
    refused(f"compare {table} {table} --option 'query=DELETE FROM t RETURNING id'", "failed")
    refused(f"compare {table} {table} --option dbtable=t --html a.db", "one of the inputs")
    refused(f"compare {table} sqlite:typo.db --option dbtable=t", "typo.db")
    same(table, "a.db", "--option dbtable=t")
    assert Path("a.db").read_bytes() == before and not Path("typo.db").exists()
    same("sqlite:fixtures/shop.db", "fixtures/orders.parquet", "--source-option dbtable=orders")


def test_a_full_text_index_is_compared_by_its_rows():
    for name, words in [("a.db", "xy"), ("b.db", "yx")]:
        with sqlite3.connect(name) as connection:
            connection.execute("CREATE VIRTUAL TABLE notes USING fts5 (body)")
            connection.executemany("INSERT INTO notes VALUES (?)", words)
    report = json.loads(run("compare sqlite:a.db sqlite:b.db --tables --json").stdout)
    assert [(own["dataset_name"], own["test_status"]) for own in report["datasets"]] == [("notes", "PASSED")]


def test_a_driver_is_given_no_file_to_create():
    refused("compare typo.duckdb typo.duckdb --option driver=duckdb --option dbtable=t", "no such file")


def test_a_table_that_is_being_reloaded_is_read_whole(db):
    psql(db, "CREATE TABLE p (id int) PARTITION BY LIST (id); CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1)")
    psql(db, "CREATE TABLE p2 PARTITION OF p DEFAULT; INSERT INTO p VALUES (1), (2)")
    reload = "BEGIN; TRUNCATE p2; INSERT INTO p VALUES (2);\n\\echo locked\nSELECT pg_sleep(3); COMMIT;\n"
    with subprocess.Popen(["psql", "-Xq", db], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as loader:
        loader.stdin.write(reload), loader.stdin.close()
        assert loader.stdout.readline() == "locked\n"
        assert tally(compare(db, parquet({"id": [1]}), "-k id --source-option dbtable=p")) == (1, 0, 1, 0)
        loader.stdout.read()


def test_the_sessions_zone_changes_no_value(db, monkeypatch):
    psql(db, "CREATE TABLE t AS SELECT 1 AS id, '[2026-01-01 10:00+00,)'::tstzrange AS v")
    monkeypatch.setenv("PGTZ", "Asia/Tokyo")
    same(db, parquet({"id": [1], "v": ['["2026-01-01 10:00:00+00",)']}), "-k id --source-option dbtable=t")


@pytest.mark.parametrize(
    "edit",
    [
        "UPDATE a SET v = '61' WHERE id = 1",
        "UPDATE a SET v = '' WHERE id = 3",
        "DELETE FROM a WHERE id = 2",
        "DROP VIEW b; CREATE VIEW b AS SELECT id + 1 AS id FROM a",
        "CREATE VIEW c AS SELECT 1 AS id",
    ],
)
def test_one_edit_to_a_database_never_passes(edit):
    made = "CREATE TABLE a (id INTEGER PRIMARY KEY, v); CREATE VIEW b AS SELECT id FROM a;"
    rows = "INSERT INTO a VALUES (1, x'61'), (2, 'a'), (3, NULL);"
    for name, more in (("old", ""), ("same", ""), ("new", edit)):
        sqlite3.connect(f"{name}.db").executescript(made + rows + more)
    assert [run(f"compare sqlite:old.db sqlite:{name}.db --tables").returncode for name in ("same", "new")] == [0, 1]
    assert "with itself" in run("compare sqlite:old.db sqlite:./old.db --option dbtable=a").stdout


def test_a_full_text_index_without_content_is_refused():
    made = "CREATE VIRTUAL TABLE t USING fts5(v, content = ''); INSERT INTO t VALUES ('a')"
    sqlite3.connect("a.db").executescript(made)
    refused("compare sqlite:a.db sqlite:a.db --tables", "without content")


def test_copy_reads_a_patch(db):
    psql(
        db,
        r"""CREATE TABLE old (id bytea UNIQUE, raw bytea[], tags text[], sums numeric[], doc jsonb, at timestamptz);
        CREATE TABLE new (LIKE old); CREATE TABLE patch (operation text, LIKE old); INSERT INTO new VALUES ('\x01');
        INSERT INTO old VALUES ('\xdead', '{"\\x00"}', '{a,"b,\"c",NULL,"NULL",""}', '{1.50}', '["a"]', now())""",
    )
    flags = "-k id --source-option dbtable=old --target-option dbtable=new"
    compare(db, db, f"{flags} --patch p.csv")
    psql(db, r"\copy patch FROM 'p.csv' CSV HEADER")
    psql(db, "DELETE FROM new WHERE id IN (SELECT id FROM patch)")
    psql(db, "INSERT INTO new SELECT id, raw, tags, sums, doc, at FROM patch WHERE operation <> 'D'")
    same(db, db, flags)


def test_a_large_cell_of_sqlite_names_the_memory_that_it_needs():
    sqlite3.connect("a.db").executescript("CREATE TABLE t AS SELECT 1 AS id, zeroblob(5000000) AS v")
    refused("compare sqlite:a.db sqlite:a.db --option dbtable=t --memory 64MB", "needs --memory")
