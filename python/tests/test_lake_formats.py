"""Delta Lake, Avro and Polars, straight from their writers."""

import json
import os
import random
import re
import struct
import uuid
import zlib
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import deltalake
import fastavro
import polars as pl
import pyarrow as pa
import pytest
from command import compare, parquet, refused, same, tally

pytestmark = pytest.mark.usefixtures("lab")
NOON = datetime(2026, 3, 1, 12, 0, 0, 123456)
TYPED = pa.table(
    {
        "id": [1, 2, 3],
        "text": ["a/b=c %20é", "x" * 100 + "z", None],
        "day": [date(1, 1, 1), date(2026, 1, 1), None],
        "at": [NOON.replace(tzinfo=timezone.utc), None, datetime(1969, 1, 1, tzinfo=timezone.utc)],
        "local": [NOON, NOON + timedelta(microseconds=1), None],
        "flag": [True, False, None],
        "price": [Decimal("1.50"), Decimal("0.01"), None],
        "long": [Decimal("12345678901234567890.5"), Decimal("12345678901234567890.7"), None],
        "ratio": [0.1, float("nan"), None],
        "nested": [{"a": [1, None], "b": {"c": "x"}}, None, {"a": None, "b": None}],
        "pairs": pa.array([[("k", {"v": 1})], [], None], pa.map_(pa.string(), pa.struct({"v": pa.int64()}))),
    }
)


def commit(table, *actions):
    log = Path(table, "_delta_log")
    (log / f"{len(list(log.glob('*.json'))):020}.json").write_text("\n".join(map(json.dumps, actions)))


def actions(table, kind):
    lines = (
        line for file in sorted(Path(table, "_delta_log").glob("*.json")) for line in file.read_text().splitlines()
    )
    return [action[kind] for action in map(json.loads, lines) if kind in action]


@pytest.mark.parametrize("mapping", ["none", "name", "id"])
def test_partitions_have_their_types(mapping):
    partitions = ["text", "day", "at", "local", "flag", "price"]
    deltalake.write_deltalake("t", TYPED, partition_by=partitions, configuration={"delta.columnMapping.mode": mapping})
    for flags in ("-k id --check-types", "", "-k id --select day", "-k id --where \"day > '2000-01-01' OR flag\""):
        same("t", parquet(TYPED), flags)


@pytest.mark.parametrize("mapping", ["name", "id"])
def test_renamed_and_dropped_columns_are_followed(mapping):
    before = {"id": [1], "a": ["was a"], "b": ["was b"], "gone": [1], "s": [[{"x": 1, "y": 2, "z": 3}]]}
    deltalake.write_deltalake("t", pa.table(before), configuration={"delta.columnMapping.mode": mapping})
    # deltalake cannot rename, so this is the commit that ALTER TABLE makes.
    (metadata,) = actions("t", "metaData")
    schema = json.loads(metadata["schemaString"])
    _, a, b, gone, s = schema["fields"]
    a["name"], b["name"] = "b", "a"
    gone["metadata"] = {"delta.columnMapping.id": 99, "delta.columnMapping.physicalName": "col-new"}
    x, _, z = s["type"]["elementType"]["fields"]
    x["name"], s["type"]["elementType"]["fields"] = "y", [z, x]
    metadata["configuration"]["delta.columnMapping.maxColumnId"] = "99"
    commit("t", {"metaData": {**metadata, "schemaString": json.dumps(schema)}})
    same("t", parquet({"id": [1], "b": ["was a"], "a": ["was b"], "gone": [None], "s": [[{"z": 3, "y": 1}]]}))
    same("t", parquet(before), "-k id --source-option versionAsOf=0")


def test_times_choose_a_version_and_a_table_may_be_empty():
    deltalake.write_deltalake("t", pa.table({"id": [1]}))
    deltalake.write_deltalake("t", pa.table({"id": [2], "v": ["new"]}), mode="append", schema_mode="merge")
    deltalake.DeltaTable("t").delete()
    for day, file in enumerate(sorted(Path("t/_delta_log").glob("*.json")), 1):
        os.utime(file, (datetime(2026, 3, day, tzinfo=timezone.utc).timestamp(),) * 2)
    both = parquet({"id": [1, 2], "v": [None, "new"]})
    same("t", both, "-k id --source-option timestampAsOf=2026-03-02")
    same("t", parquet({"id": [1]}), "--source-option timestampAsOf=2026-03-02 --option timeZone=Asia/Tokyo")
    assert tally(compare("t", both)) == (0, 0, 0, 2)
    refused(f"compare t {both} --source-option timestampAsOf=2026-02-01", "timestampAsOf")
    Path("t/_delta_log", f"{1:020}.json").unlink()
    refused(f"compare t {both}", "Delta log")


@pytest.mark.parametrize(
    ("condition", "skipped"),
    [
        ("id = 2", 2),
        (f"text = '{'x' * 100}z'", 2),
        ("day > '2025-01-01'", 2),
        ("local > '2026-03-01 12:00:00.123456'", 2),
        ("at = '2026-03-01 12:00:00.123456Z'", 2),
        ("long > 12345678901234567890.6", 2),
        ("ratio > 1", 1),
        ("price IS NULL", 2),
    ],
)
def test_statistics_never_hide_a_row(condition, skipped):
    for row in range(3):
        deltalake.write_deltalake("t", TYPED.take([row]), mode="append")
    result = same("t", parquet(TYPED), f'-k id --where "{condition}"')
    assert result["matched_count"] == 1 and f"source: {skipped} file" in str(result["notes"])


def test_bounds_that_lost_the_seconds_of_their_offset_hide_no_row():
    late = datetime(1929, 12, 31, 23, 59, 50, tzinfo=timezone.utc)
    table = pa.table({"id": [1], "at": [late]})
    deltalake.write_deltalake("t", table)
    log = Path("t/_delta_log", f"{0:020}.json")
    assert "1929-12-31T23:59:50Z" in log.read_text()
    log.write_text(log.read_text().replace("1929-12-31T23:59:50Z", "1930-01-01T00:19:22.000+00:19"))
    same("t", parquet(table), "-k id --where \"at < DATE '1930-01-01'\"")


def deletion_vector(table, rows):
    """Writes the protocol's portable bitmap, whose containers here are sparse enough to be arrays."""
    groups = {high: [row & 0xFFFF for row in rows if row >> 16 == high] for high in sorted({row >> 16 for row in rows})}
    bitmap = struct.pack("<II", 12346, len(groups))
    bitmap += b"".join(struct.pack("<HH", high, len(lows) - 1) for high, lows in groups.items())
    offset = len(bitmap) + 4 * len(groups)
    for lows in groups.values():
        bitmap, offset = bitmap + struct.pack("<I", offset), offset + 2 * len(lows)
    bitmap += b"".join(struct.pack(f"<{len(lows)}H", *lows) for lows in groups.values())
    body, path = struct.pack("<IQI", 1681511377, 1, 0) + bitmap, Path(table, "vector.bin").absolute()
    path.write_bytes(b"\1" + struct.pack(">I", len(body)) + body + struct.pack(">I", zlib.crc32(body)))
    place = {"storageType": "p", "pathOrInlineDv": path.as_uri(), "offset": 1}
    return {**place, "sizeInBytes": len(body), "cardinality": len(rows)}


@pytest.mark.parametrize("group_rows", [1000, 1_000_000])
def test_deleted_rows_shift_no_other(group_rows):
    pick, rows = random.Random(group_rows), 150_000
    properties, on = deltalake.WriterProperties(max_row_group_size=group_rows), {"delta.enableDeletionVectors": "true"}
    table = pa.table({"id": range(rows), "v": range(rows)})
    deltalake.write_deltalake("t", table, configuration=on, writer_properties=properties)
    deleted = sorted({*range(1000, 2000), rows - 1, *pick.sample(range(rows), 4000)})
    (file,) = actions("t", "add")
    gone = {"path": file["path"], "dataChange": True, "deletionTimestamp": 1}
    commit("t", {"remove": gone}, {"add": {**file, "deletionVector": deletion_vector("t", deleted)}})
    query = deltalake.QueryBuilder().register("t", deltalake.DeltaTable("t")).execute("SELECT id FROM t ORDER BY id")
    live = pa.table(query.read_all())["id"].to_pylist()
    assert len(live) == rows - len(deleted)
    changed = set(pick.sample(live, 300))
    for order in (live, pick.sample(live, len(live))):
        other = parquet({"id": order, "v": [-1 if key in changed else key for key in order]})
        for flags in ("--threads 1", "--threads 3 --memory 100MB"):
            assert tally(compare("t", other, f"-k id {flags}")) == (len(live) - 300, 300, 0, 0)
    assert tally(compare(other, "t", "-k id --where 'id > 70000'"))[1] == sum(key > 70000 for key in changed)


def avro(path, fields, rows, **settings):
    Path(path).parent.mkdir(exist_ok=True)
    with open(path, "wb") as out:
        schema = {"type": "record", "name": "r", "fields": [{"name": n, "type": t} for n, t in fields.items()]}
        fastavro.writer(out, schema, rows, **settings)
    return path


def logical(base, meaning, **more):
    return {"type": base, "logicalType": meaning, **more}


def test_avro_types():
    fields = {
        "id": "int",
        "text": ["string", "null"],
        "day": ["null", logical("int", "date")],
        "at": ["null", logical("long", "timestamp-micros")],
        "local": ["null", logical("long", "local-timestamp-micros")],
        "flag": ["null", "boolean"],
        "price": ["null", logical("fixed", "decimal", name="f", size=5, precision=9, scale=2)],
        "long": ["null", logical("bytes", "decimal", precision=50, scale=1)],
        "ratio": ["null", "double"],
        "clock": logical("long", "time-micros"),
        "token": logical("string", "uuid"),
        "size": {"type": "enum", "name": "e", "symbols": ["S", "L"]},
        "tags": {"type": "array", "items": {"type": "map", "values": ["null", "bytes"]}},
        "either": ["int", "string"],
    }
    more = {"clock": time(1, 2, 3, 4), "token": str(uuid.UUID(int=7)), "size": "L", "tags": [{"k": b"\xff"}]}
    rows = [{**row, **more} for row in TYPED.drop_columns(["nested", "pairs"]).to_pylist()]
    table = avro("t.avro", fields, [{**row, "either": 1} for row in rows])
    same(table, parquet(pa.Table.from_pylist(rows)), "-k id --drop either")
    refused(f"compare {table} {table}", "'either'", "--drop")


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"])
def test_avro_codecs_in_a_folder(codec):
    rows = [{"id": key, "v": f"row {key}" * 9} for key in range(30_000)]
    for name, part, block in [
        ("a", rows[:9], 50),
        ("b", [], 50),
        ("c", rows[9:], 3 << 20 if codec == "null" else 9000),
    ]:
        avro(f"t/{name}.avro", {"id": "long", "v": "string"}, part, codec=codec, sync_interval=block)
    rows[20_000]["v"] = "changed"
    for order in (rows, rows[::-1]):
        assert tally(compare("t", parquet(pa.Table.from_pylist(order)), "-k id --memory 100MB")) == (29_999, 1, 0, 0)


def test_avro_of_bigquery_and_of_other_languages():
    wide = {"type": "bytes", "logicalType": "decimal", "precision": 77, "scale": 38}
    fixed = {"type": "fixed", "name": "U", "size": 16, "logicalType": "uuid"}
    fields = [{"name": "id", "type": "long"}, {"name": "größe", "type": wide}, {"name": "u", "type": fixed}]
    with open("t.avro", "wb") as out:
        row = {"id": 1, "größe": Decimal("12.5"), "u": uuid.UUID(int=7).bytes}
        fastavro.writer(out, {"type": "record", "name": "Root", "fields": fields}, [row])
    for size, expected in (("12.5", (1, 0, 0, 0)), ("12.5" + "0" * 36 + "1", (0, 1, 0, 0))):
        Path("t.csv").write_text(f"id,größe,u\n1,{size},{uuid.UUID(int=7)}\n")
        assert tally(compare("t.avro", "t.csv")) == expected


def test_polars_integers_of_128_bits():
    numbers = [-(2**127), 2**127 - 1, 1]
    pl.DataFrame({"id": [0, 1, 2], "v": pl.Series(numbers, dtype=pl.Int128)}).write_parquet("t.parquet")
    Path("t.csv").write_text(f"id,v\n0,{numbers[0]}\n1,{numbers[1] - 1}\n2,1\n")
    assert tally(compare("t.parquet", "t.csv")) == (2, 1, 0, 0)


def test_a_partitions_time_is_in_the_sides_zone():
    at = pa.array([datetime(2026, 1, 1, 9, tzinfo=timezone.utc)])
    deltalake.write_deltalake("t", pa.table({"id": [1], "at": at}), partition_by=["at"])
    # Spark writes no offset.
    log = next(Path("t/_delta_log").glob("*.json"))
    log.write_text(re.sub(r'("partitionValues":\{"at":")[^"]*', r"\g<1>2026-01-01 09:00:00", log.read_text()))
    earlier = parquet({"id": [1], "at": [datetime(2026, 1, 1, tzinfo=timezone.utc)]})
    assert tally(compare("t", earlier)) == (0, 1, 0, 0)
    same("t", earlier, "-k id --source-option timeZone=Asia/Tokyo")
