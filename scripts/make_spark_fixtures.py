"""Writes the fixtures under `fixtures/annotated` that only Spark can write. Needs PySpark 3.5 and Java."""

import shutil
import tempfile
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession

FOLDER = Path(__file__).resolve().parents[1] / "fixtures" / "annotated"
ZONES = {"los-angeles": "America/Los_Angeles", "kolkata": "Asia/Kolkata", "sydney": "Australia/Sydney"}
TIMES = [
    "0001-01-03 00:00:00",
    "1000-02-28 23:59:59.999999",
    "1000-03-01 00:00:00",
    "1582-10-04 12:00:00",
    "1582-10-15 00:00:00",
    "1850-06-01 12:00:00",
    "1899-12-30 12:00:00",
    "1900-01-02 00:00:00",
    "2026-07-01 12:00:00",
]
CALENDAR = """SELECT id, date(text) d, timestamp(text) t, CAST(text AS timestamp_ntz) wall,
    array(named_struct('d', date(text), 't', map('k', timestamp(text)))) nested FROM times"""
INTERVALS = """SELECT 1 id, INTERVAL '1-2' YEAR TO MONTH months, INTERVAL '1 00:00:03' DAY TO SECOND span,
    array(named_struct('m', map('k', INTERVAL '14' MONTH))) nested"""


def save(frame: DataFrame, name: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        frame.coalesce(1).write.mode("overwrite").parquet(scratch)
        shutil.copy(next(Path(scratch).glob("part-*")), FOLDER / f"spark-{name}.parquet")


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate()
    rows = ", ".join(f"({key}, '{text}')" for key, text in enumerate(TIMES))
    spark.sql(f"CREATE TEMPORARY VIEW times AS SELECT * FROM VALUES {rows} AS times(id, text)")
    for (name, zone), stored in zip(ZONES.items(), ["INT96", "TIMESTAMP_MICROS", "TIMESTAMP_MILLIS"], strict=True):
        spark.conf.set("spark.sql.session.timeZone", zone)
        spark.conf.set("spark.sql.parquet.outputTimestampType", stored)
        for mode in ["LEGACY", "CORRECTED"]:
            spark.conf.set("spark.sql.parquet.datetimeRebaseModeInWrite", mode)
            spark.conf.set("spark.sql.parquet.int96RebaseModeInWrite", mode)
            save(spark.sql(CALENDAR), f"{name}-{mode.lower()}")
    save(spark.sql(INTERVALS), "intervals")
    spark.stop()


if __name__ == "__main__":
    main()
