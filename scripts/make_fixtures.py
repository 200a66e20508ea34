"""Writes the Parquet fixtures, and the faulty CSV export of the orders. Needs pyarrow."""

import csv
import random
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet as pq

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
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


def main() -> None:
    rows = orders()
    pq.write_table(pa.Table.from_pylist(rows), FIXTURES / "orders.parquet")
    with (FIXTURES / "orders.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(exported(row) for row in rows if not 701 <= row["id"] <= 712)
    pq.write_table(every_type(), FIXTURES / "every-type.parquet")
    nested = pa.table({"id": [1], "v": pa.array([[datetime(9999, 6, 1)]], pa.list_(pa.timestamp("us")))})
    pq.write_table(nested, FIXTURES / "int96.parquet", use_deprecated_int96_timestamps=True, store_schema=False)


if __name__ == "__main__":
    main()
