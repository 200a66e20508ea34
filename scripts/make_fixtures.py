"""Writes the Parquet fixtures, and the faulty CSV export of the orders. Needs pyarrow, pandas and DuckDB."""

import base64
import csv
import json
import random
import struct
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyarrow.parquet.encryption as encryption

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
ANNOTATED = FIXTURES / "annotated"
PRODUCTS = ["desk lamp", "kettle", "rain jacket", "notebook", "headphones", "trail shoes", "teapot"]


def orders() -> list[dict[str, Any]]:
    pick = random.Random(1)
    start = datetime(2026, 1, 1, tzinfo=timezone.utc)
    return [
        {
            "id": key,
            "product": pick.choice(PRODUCTS),
            "country": pick.choice(["BR", "DE", "FR", "JP", "US"]),
            "amount": Decimal(pick.randrange(500, 90_000)).scaleb(-2),
            "status": pick.choice(["open", "shipped", "shipped", "cancelled"]),
            "created": start + timedelta(hours=3 * key, seconds=pick.randrange(3600)),
        }
        for key in range(1, 1001)
    ]


def exported(order: dict[str, Any]) -> dict[str, Any]:
    row = dict(order, created=order["created"].astimezone(ZoneInfo("America/New_York")).replace(tzinfo=None))
    if row["country"] == "JP" and row["id"] % 8 == 0:
        row["amount"] *= 100
    if row["status"] == "cancelled" and row["country"] == "US":
        row["status"] = "canceled"
    if row["id"] % 17 == 0:
        row["product"] += " "
    return row


def every_type() -> pa.Table:
    """A row of values, and a row of NULLs."""
    values = {
        "flag": (True, pa.bool_()),
        "small": (-7, pa.int8()),
        "unsigned": (2**64 - 1, pa.uint64()),
        "single": (0.1, pa.float32()),
        "double": (float("nan"), pa.float64()),
        "decimal": (Decimal("12345678901234567890.123"), pa.decimal128(30, 3)),
        "text": ("Zoë", pa.string()),
        "bytes": (b"\x00\xff", pa.binary()),
        "day": (date(9999, 12, 31), pa.date32()),
        "clock": (time(23, 59, 59, 1), pa.time64("us")),
        "local": (datetime(2026, 1, 1, 12), pa.timestamp("ms")),
        "instant": (datetime(2026, 1, 1, 12, tzinfo=timezone.utc), pa.timestamp("ns", "UTC")),
        "list": ([1, None], pa.list_(pa.int32())),
        "struct": ({"a": "x"}, pa.struct([("a", pa.string())])),
        "map": ([("k", 1.5)], pa.map_(pa.string(), pa.float64())),
    }
    return pa.table({"id": [1, 2]} | {name: pa.array([value, None], kind) for name, (value, kind) in values.items()})


def write_with_pandas() -> None:
    indexed = pd.DataFrame({"v": list("abcde")}, index=pd.RangeIndex(110, 100, -2, name="id"))
    indexed.attrs["mean"] = float("nan")
    indexed.to_parquet(ANNOTATED / "pandas-index.parquet", row_group_size=2)
    table = pa.Table.from_pandas(indexed)
    with pa.ipc.new_file(ANNOTATED / "pandas-index.arrow", table.schema) as writer:
        writer.write_table(table, max_chunksize=2)
    pq.write_table(table.slice(1), ANNOTATED / "pandas-index-stale.parquet")
    # The two periods are both stored as 648.
    for name, period, closed in [("month", "2024-01", "left"), ("day", "1971-10-11", "right")]:
        columns = {"id": [1], "period": [pd.Period(period)], "span": [pd.Interval(0, 1, closed)]}
        pd.DataFrame(columns).to_parquet(ANNOTATED / f"pandas-{name}.parquet")


def write_with_duckdb() -> None:
    documents = """(1, '{"a": 1, "b": [1.5, null, "x"]}'), (2, '{"z": {"y": 1, "x": 2}, "a": 9007199254740993}'),
        (3, '{"a": "text"}'), (4, '[true]')"""
    numbers = """(1, (-0.05)::DECIMAL(4, 2)::VARIANT), (2, 12345678901234567890.123456789012345678::VARIANT),
        (3, 0.1::DOUBLE::VARIANT), (4, TIMESTAMP_NS '2026-01-01 00:00:00.123456789'::VARIANT)"""
    queries = {
        "json": f"SELECT id, v::JSON v, [v::JSON] nested FROM (VALUES {documents}) t(id, v)",
        "variant": f"SELECT id, v::JSON::VARIANT v FROM (VALUES {documents}) t(id, v)",
        "variant-numbers": f"SELECT * FROM (VALUES {numbers}) t(id, v)",
        "geometry": "SELECT 1 id, 'POINT(1 2)'::GEOMETRY v",
    }
    for name, query in queries.items():
        duckdb.sql(f"COPY ({query}) TO '{ANNOTATED}/duckdb-{name}.parquet'")


class Geometry(pa.ExtensionType):  # type: ignore[misc]
    """pyarrow writes this as Parquet's GEOMETRY or GEOGRAPHY."""

    def __init__(self, parameters: dict[str, str]) -> None:
        self.parameters = parameters
        super().__init__(pa.binary(), "geoarrow.wkb")

    def __arrow_ext_serialize__(self) -> bytes:
        return json.dumps(self.parameters).encode()

    @classmethod
    def __arrow_ext_deserialize__(cls, _: pa.DataType, serialized: bytes) -> "Geometry":
        return cls(json.loads(serialized))


class PlainKeys(encryption.KmsClient):  # type: ignore[misc]
    def wrap_key(self, key: bytes, _: str) -> bytes:
        return base64.b64encode(key)


def write_with_pyarrow() -> None:
    point = pa.array([struct.pack("<BIdd", 1, 1, 1, 2)])
    shapes = {
        "lonlat": {"crs": "EPSG:4326"},
        "mercator": {"crs": "EPSG:3857"},
        "spherical": {"crs": "EPSG:4326", "edges": "spherical"},
    }
    for name, parameters in shapes.items():
        table = pa.table({"id": [1], "v": Geometry(parameters).wrap_array(point)})
        pq.write_table(table, ANNOTATED / f"pyarrow-{name}.parquet", store_schema=False)

    nanos = pa.table({"id": [1], "v": pa.array([1_000_000_001], pa.timestamp("ns"))})
    stray = nanos.replace_schema_metadata({"org.apache.spark.version": "3.5.1"})
    pq.write_table(stray, ANNOTATED / "pyarrow-stray-key.parquet", use_deprecated_int96_timestamps=True)

    factory = encryption.CryptoFactory(lambda _: PlainKeys())
    for name, is_plain in [("column", True), ("footer", False)]:
        keys = encryption.EncryptionConfiguration("f", column_keys={"c": ["v"]}, plaintext_footer=is_plain)
        properties = factory.file_encryption_properties(encryption.KmsConnectionConfig(), keys)
        path = ANNOTATED / f"pyarrow-encrypted-{name}.parquet"
        pq.write_table(nanos, path, encryption_properties=properties, use_deprecated_int96_timestamps=True)


def write_migration() -> None:
    """The tables of PostgreSQL's export after a migration with two harmless changes and two faults."""
    old, new = FIXTURES / "migration/old", FIXTURES / "migration/new"
    amount = "(CASE id WHEN 17 THEN amount * 100 ELSE amount END)::DECIMAL(10, 2) AS amount"
    queries = {
        "customers": "SELECT id, trim(name) AS name, email AS email_address, country FROM old",
        "orders": f"SELECT * REPLACE ({amount}) FROM old WHERE id <= 197",
        "order_lines": "FROM old",
    }
    for name, query in queries.items():
        duckdb.read_csv(str(old / f"{name}.csv")).create_view("old")
        duckdb.sql(f"COPY ({query}) TO '{new / name}.parquet'")


def main() -> None:
    rows = orders()
    pq.write_table(pa.Table.from_pylist(rows), FIXTURES / "orders.parquet")
    with (FIXTURES / "orders.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(exported(row) for row in rows if not 701 <= row["id"] <= 712)
    pq.write_table(every_type(), FIXTURES / "every-type.parquet")
    one_page = {"use_dictionary": False, "write_statistics": False, "write_page_checksum": True}
    pq.write_table(pa.table({"v": ["a" * 300] * 1000 + ["last"]}), FIXTURES / "checksummed.parquet", **one_page)
    nested = pa.table({"id": [1], "v": pa.array([[datetime(9999, 6, 1)]], pa.list_(pa.timestamp("us")))})
    pq.write_table(nested, FIXTURES / "int96.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    ANNOTATED.mkdir(exist_ok=True)
    write_with_pandas()
    write_with_duckdb()
    write_with_pyarrow()
    write_migration()


if __name__ == "__main__":
    main()
