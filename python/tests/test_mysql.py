"""MariaDB on 127.0.0.1. The limits of each type are those in the server's manual."""

import subprocess
import time
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest
from command import COMMAND, compare, parquet, refused, run, same, tally
from servers import PASSWORD, option

pytestmark = pytest.mark.usefixtures("drivers")
TABLE = "--source-option dbtable=t"
LARGEST = "9" * 35 + "." + "9" * 30

# Each type, with two values as SQL has them and as they must be read.
TYPES = {
    "tinyint": ("-128, 127", pa.array([-128, 127])),
    "tinyint unsigned": ("0, 255", pa.array([0, 255])),
    "smallint unsigned": ("0, 65535", pa.array([0, 65535])),
    "mediumint": ("-8388608, 8388607", pa.array([-8388608, 8388607])),
    "int unsigned zerofill": ("7, 4294967295", pa.array([7, 2**32 - 1])),
    "bigint": ("-9223372036854775808, 9223372036854775807", pa.array([-(2**63), 2**63 - 1])),
    "bigint unsigned": ("1, 18446744073709551615", pa.array([1, 2**64 - 1], pa.uint64())),
    "boolean": ("0, 1", pa.array([False, True])),
    "bit(1)": ("0, 1", pa.array([False, True])),
    "bit(64)": ("5, 18446744073709551615", pa.array([5, 2**64 - 1], pa.uint64())),
    "float": ("1234567.75, 1234567.875", pa.array([1234567.75, 1234567.875], pa.float32())),
    "double": ("0.30000000000000004, 0.3", pa.array([0.1 + 0.2, 0.3])),
    "decimal(5, 2)": ("-999.99, 0.10", pa.array([Decimal("-999.99"), Decimal("0.1")])),
    "decimal(65, 30)": (f"{LARGEST}, 0", pa.array([Decimal(LARGEST), Decimal(0)], pa.decimal256(65, 30))),
    "year": ("1901, 2155", pa.array([1901, 2155])),
    "date": ("'1000-01-01', '9999-12-31'", pa.array([date(1000, 1, 1), date(9999, 12, 31)])),
    "datetime(6)": (
        "'1000-01-01', '9999-12-31 23:59:59.999999'",
        pa.array([datetime(1000, 1, 1), datetime.max]),
    ),
    "timestamp(3) null": (
        "'1970-01-01 00:00:01', '2038-01-19 03:14:07.5'",
        pa.array([datetime.fromtimestamp(seconds, UTC) for seconds in (1, 2**31 - 0.5)]),
    ),
    "time(1)": ("'-838:59:59', '01:02:03.5'", pa.array([timedelta(seconds=own) for own in (-3020399, 3723.5)])),
    "char(4)": ("'a', ''", pa.array(["a", ""])),
    "varchar(9) charset latin1": ("'né ', 'né'", pa.array(["né ", "né"])),
    "text collate utf8mb4_bin": ("'😀', 'NULL'", pa.array(["😀", "NULL"])),
    "binary(2)": ("x'ff', x'0001'", pa.array([b"\xff\0", b"\0\1"])),
    "blob": ("x'', x'80'", pa.array([b"", b"\x80"])),
    "enum('a', 'b')": ("'a', 'b'", pa.array(["a", "b"])),
    "set('x', 'y')": ("'y,x', ''", pa.array(["x,y", ""])),
    "json": ("'[1]', '{}'", pa.array(["[1]", "{}"])),
    "inet6": ("'::1', '::2'", pa.array(["::1", "::2"])),
    "int invisible": ("1, 2", pa.array([1, 2])),
}
HOSTILE = (
    "time_zone = '+09:00', sql_select_limit = 1, character_set_results = latin1, "
    "sql_mode = 'PAD_CHAR_TO_FULL_LENGTH,ANSI_QUOTES,NO_BACKSLASH_ESCAPES,EMPTY_STRING_IS_NULL'"
)


@pytest.mark.parametrize("settings", ["", HOSTILE])
def test_every_type_is_read_exactly(mariadb, settings):
    names = [f"c{number}" for number in range(len(TYPES))]
    columns = ", ".join(f"{name} {kind}" for name, kind in zip(names, TYPES, strict=True))
    rows = zip(*(sql.split(", ") for sql, _ in TYPES.values()), strict=True)
    values = ", ".join(f"({key}, {', '.join(row)})" for key, row in enumerate([*rows, ["NULL"] * len(names)]))
    mariadb(f"CREATE TABLE t (id int PRIMARY KEY, {columns}); SET time_zone = '+00:00'; "
            f"INSERT INTO t (id, {', '.join(names)}) VALUES {values}")  # fmt: skip
    arrays = [pa.concat_arrays([array, pa.nulls(1, array.type)]) for _, array in TYPES.values()]
    truth = dict(zip(names, arrays, strict=True))
    changed = [setting.split(" = ")[0] for setting in settings.split(", ") if setting]
    try:
        mariadb(";".join(f"SET GLOBAL {setting}" for setting in settings.split(", ") if setting))
        assert same(mariadb.uri, parquet({"id": [0, 1, 2], **truth}), TABLE)["keys"] == ["id"]
        swapped = compare(mariadb.uri, parquet({"id": [1, 0, 2], **truth}), TABLE)
        assert {column["unmatched_rows_count"] for column in swapped["columns"]} == {2}
    finally:
        mariadb(";".join(f"SET GLOBAL {name} = DEFAULT" for name in changed))


def test_a_zero_date_equals_only_itself(mariadb):
    mariadb("""SET sql_mode = 'ALLOW_INVALID_DATES'; CREATE TABLE t (id int PRIMARY KEY, d date, s datetime);
        INSERT INTO t VALUES (1, '0000-00-00', '2026-02-31'), (2, '2026-01-02', '2026-00-00')""")
    assert tally(compare(mariadb.uri, parquet({"id": [1, 2], "d": [None, date(2026, 1, 2)]}), TABLE))[:2] == (1, 1)
    texts = {"id": [1, 2], "d": ["0000-00-00", "2026-01-02"], "s": ["2026-02-31 00:00:00", "2026-00-00 00:00:00"]}
    same(mariadb.uri, parquet(texts), TABLE)


def test_a_query_keeps_its_order_and_cannot_write(mariadb):
    mariadb("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
    same(mariadb.uri, parquet({"id": [2, 1]}), f"--ordered {option('source', 'query', 'SELECT * FROM t ORDER BY -id')}")
    mariadb(f"GRANT DELETE ON {mariadb.uri.rsplit('/', 1)[1]}.* TO reader@'127.0.0.1'")
    refused(f"compare {mariadb.uri} {parquet({'id': [1]})} {option('source', 'query', 'DELETE FROM t RETURNING id')}")
    assert mariadb("SELECT count(*) FROM t") == "2\n"


def test_tls_and_passwords(mariadb, monkeypatch):
    status = "information_schema.session_status WHERE variable_name = 'Ssl_cipher'"
    cipher = f"SELECT variable_value <> '' AS is_on FROM {status}"
    for parameters, is_on in [("", 1), ("?ssl-mode=disabled", 0), (f"?ssl-ca={mariadb.authority}", 1)]:
        same(mariadb.uri + parameters, parquet({"is_on": [is_on]}), option("source", "query", cipher))
    for parameters in ["ssl-mode=verify_ca", f"ssl-mode=verify_identity&ssl-ca={mariadb.authority}"]:
        refused(f"compare '{mariadb.uri}?{parameters}' fixtures/orders.csv {TABLE}", "cannot connect")
    assert "wrong-word" not in refused(f"compare {mariadb.uri.replace('only', 'wrong-word')} x.csv {TABLE}").stderr
    monkeypatch.setenv("MYSQL_PWD", PASSWORD)
    bare = mariadb.uri.replace(":only%2Ffor%40this-test", "").replace("mysql:", "mariadb:")
    same(bare, parquet({"n": [1]}), option("source", "query", "SELECT 1 AS n"))


@pytest.mark.parametrize("kind", ["QUERY", "CONNECTION"])
def test_an_answer_that_is_cut_short_is_an_error(mariadb, kind):
    query = "query=SELECT seq FROM seq_1_to_100000 WHERE seq <= 50000 OR SLEEP(1) = 0"
    command = [*COMMAND, "compare", mariadb.uri, parquet({"seq": range(1, 50001)}), "--source-option", query]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while not (found := mariadb("SELECT id FROM information_schema.processlist WHERE state = 'User sleep'")):
            assert process.poll() is None
            time.sleep(0.05)
        mariadb(f"KILL {kind} {found}")
        assert process.wait(20) == 2


def test_tables_and_views(mariadb):
    mariadb("CREATE TABLE `a.b` (id int PRIMARY KEY); INSERT INTO `a.b` VALUES (1); CREATE VIEW v AS SELECT 1 AS n")
    assert "2 datasets passed" in run(f"compare {mariadb.uri} {mariadb.uri} --tables").stdout
