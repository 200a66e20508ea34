"""Checks the fingerprints against a program that is written from docs/fingerprint-format.md alone."""

import json
import math
import random
import re
import struct
import uuid
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from blake3 import blake3
from conftest import PROJECT

import rowdiff

PAGE = (PROJECT / "docs/fingerprint-format.md").read_text(encoding="utf-8")
SECRET = b"0123456789abcdef" * 2


def cell(body):
    return (bytes([len(body) + 2]) if len(body) <= 252 else b"\xff" + struct.pack("<I", len(body))) + body


def integer(number):
    return number.to_bytes((number if number >= 0 else ~number).bit_length() // 8 + 1, "little", signed=True)


def pair(kind, body):
    return cell(integer(kind)) + cell(body)


def decimal(kind, number):
    numerator, denominator = number.as_integer_ratio()
    places = next(places for places in range(400) if 10**places % denominator == 0)
    return pair(kind + 32 * places, integer(numerator * 10**places // denominator))


def seconds(kind, length):
    return decimal(kind, Decimal(length // timedelta(microseconds=1)).scaleb(-6))


def value(given):
    match given:
        case None:
            return b"\0\0"
        case bool():
            return pair(1, integer(int(given)))
        case float() | np.float32() if not math.isfinite(given):
            return pair(3, integer(int(given > 0) - int(given < 0)))
        case int() | float() | np.float32() | Decimal():
            return decimal(2, Decimal(str(given)))
        case str():
            return pair(4, given.encode())
        case bytes() | uuid.UUID():
            return pair(5, getattr(given, "bytes", given))
        case datetime():
            return seconds(
                6, given.replace(tzinfo=given.tzinfo or timezone.utc) - datetime.fromtimestamp(0, timezone.utc)
            )
        case date():
            return seconds(6, given - date(1970, 1, 1))
        case time():
            return seconds(9, datetime.combine(date.min, given) - datetime.min)
        case timedelta():
            return seconds(10, given)
        case pa.MonthDayNano():
            rest = decimal(10, Decimal(given.nanoseconds).scaleb(-9))
            return pair(11, value(given.months) + value(given.days) + rest) if given.months or given.days else rest
        case list():
            return pair(12, b"".join(map(value, given)))
        case dict():
            kind = 13 if all(isinstance(name, str) for name in given) else 16
            return pair(kind, b"".join(sorted(value(name) + value(own) for name, own in given.items())))


def key(use, secret):
    return blake3(secret, derive_key_context=f"rowdiff fingerprint 1 {use}").digest()


def digest(use, secret, data):
    padding = bytes(-len(data) % (1024 if 1024 < len(data) <= 16384 else 64))
    return blake3(data + padding, key=key(use, secret)).digest(16)


def row_digests(columns, secret):
    ordered = [columns[name] for name in sorted(columns, key=lambda name: name.strip().casefold().encode())]
    return [digest("rows", secret, b"".join(map(value, row))) for row in zip(*ordered, strict=True)]


def fingerprint(columns, secret=b""):
    digests = row_digests(columns, secret)
    total = sum(int.from_bytes(own, "little") for own in digests) % 2**128
    names = sorted(name.strip().casefold().encode() for name in columns)
    cells = [integer(len(digests)), total.to_bytes(16, "little"), *names]
    return blake3(b"".join(map(cell, cells)), key=key("table", secret)).hexdigest(16)


def frames(data):
    assert data[:12] == b"ROWDIFF\0\1\0\0\0"
    start = 12
    while start < len(data):
        end = start + 4 + struct.unpack_from("<I", data, start)[0]
        assert data[end : end + 16] == blake3(data[:end]).digest(16)
        yield data[start + 4 : end]
        start = end + 16


def secret_file(secret):
    Path("secret").write_bytes(secret + b"\r\n")
    return "secret" if secret else None


def test_the_vectors_on_the_page(lab):
    values = re.findall(r"^\| `([^`]+)` \| `([0-9a-f]{2}(?: [0-9a-f]{2})+)` \|$", PAGE, re.MULTILINE)
    tables = re.findall(r"^\| `(\{.+\})` \| `?(\w*)`? ?\| `(\w{32})` \|$", PAGE, re.MULTILINE)
    assert (len(values), len(tables)) == (10, 3)
    for text, expected in values:
        assert value(eval(text)).hex(" ") == expected
        rowdiff.fingerprint(pa.table({"v": [eval(text)]}), expect=fingerprint({"v": [eval(text)]}))
    for text, secret, expected in tables:
        assert fingerprint(eval(text), secret.encode()) == expected
        rowdiff.fingerprint(pa.table(eval(text)), expect=expected, secret_file=secret_file(secret.encode()))


def double(dice):
    return dice.choice(
        [struct.unpack("d", dice.randbytes(8))[0], round(dice.uniform(-99, 99), dice.randrange(7)), -0.0]
    )


def moment(dice):
    return datetime(1970, 1, 1) + timedelta(microseconds=dice.randint(-(10**9), 10**9) * 10 ** dice.randrange(8))


KINDS = [
    (pa.bool_(), lambda dice: dice.random() < 0.5),
    (pa.int16(), lambda dice: dice.randint(-300, 300)),
    (pa.uint64(), lambda dice: dice.getrandbits(dice.randint(1, 64))),
    (pa.decimal128(18, 3), lambda dice: Decimal(dice.randint(-2000, 2000)).scaleb(-3)),
    (pa.decimal256(70, 2), lambda dice: Decimal(f"{dice.getrandbits(200)}e-2")),
    (pa.float64(), double),
    (pa.float64(), lambda dice: dice.choice([round(dice.uniform(-1e9, 1e9), 3), dice.random()])),
    (pa.float64(), lambda dice: dice.choice([math.nan, math.inf, -math.inf, 1e22])),
    (pa.float32(), lambda dice: np.float32(dice.random())),
    (pa.string(), lambda dice: "é" * dice.choice([0, 1, 126, 127, 600, 9000])),
    (pa.large_binary(), lambda dice: dice.randbytes(dice.randrange(3))),
    (pa.uuid(), lambda dice: uuid.UUID(bytes=dice.randbytes(16)).bytes),
    (pa.date32(), lambda dice: moment(dice).date()),
    (pa.timestamp("us"), moment),
    (pa.timestamp("ns", "Asia/Tokyo"), lambda dice: datetime.fromtimestamp(dice.randrange(10**9), timezone.utc)),
    (pa.time64("us"), lambda dice: moment(dice).time()),
    (pa.duration("ms"), lambda dice: timedelta(milliseconds=dice.randint(-5000, 5000))),
    (pa.month_day_nano_interval(), lambda dice: pa.MonthDayNano([dice.randint(-1, 1) for _ in range(3)])),
    (pa.list_(pa.float64()), lambda dice: [double(dice) for _ in range(dice.randrange(3))]),
    (pa.struct({"b": pa.int8(), "aa": pa.string()}), lambda dice: {"b": dice.choice([1, None]), "aa": "x"}),
    (pa.map_(pa.int32(), pa.bool_()), lambda dice: dict.fromkeys(dice.sample(range(-200, 200), 3), True)),
]


@pytest.mark.parametrize(("kind", "make"), KINDS, ids=lambda own: str(own)[:20] if isinstance(own, pa.DataType) else "")
def test_every_type_is_as_the_page_says(lab, kind, make):
    dice = random.Random(1)
    columns = {"Straße": [None if dice.random() < 0.1 else make(dice) for _ in range(300)], "id": [7] * 300}
    table = pa.table({**columns, "Straße": pa.array(columns["Straße"], kind)})
    assert rowdiff.fingerprint(table) == rowdiff.Fingerprint(fingerprint(columns), 300)


@pytest.mark.parametrize("secret", [b"", SECRET])
def test_the_file_is_as_the_page_says(lab, secret):
    columns = {"V": ["x", None], "id": [1, 2]}
    rowdiff.fingerprint(pa.table(columns), "id", out="t.rowdiff", cells=True, secret_file=secret_file(secret))
    header, block, empty, trailer = frames(Path("t.rowdiff").read_bytes())
    assert (empty, json.loads(trailer)) == (b"", {"fingerprint": fingerprint(columns, secret), "rows": 2})
    assert json.loads(header)["key"] == [{"name": "id", "type": {"int": {"bits": 64, "signed": True}}}]
    assert json.loads(header)["secret_id"] == (key("id", secret)[:8].hex() if secret else None)
    checks = [digest("cells", secret, cell(b"v") + value(own) + value(v))[:2] for v, own in [("x", 1), (None, 2)]]
    keys = [digest("keys", secret, value(own)) if secret else value(own) for own in columns["id"]]
    rows = list(zip(row_digests(columns, secret), checks, keys, strict=True))
    rows = sorted(rows) if secret else rows
    assert block[:40] == b"\2\0\0\0" + b"".join(own + check for own, check, _ in rows)
    keys = b"".join(own for *_, own in rows)
    assert pa.decompress(block[40:], len(keys), "zstd", asbytes=True) == keys


def test_a_file_is_a_side(lab):
    old, new = (pa.table({"id": [1, 2], "v": [1, v]}) for v in (2, 3))
    golden = rowdiff.fingerprint(old, "id", out=Path("old.rowdiff"), secret_file=secret_file(SECRET))
    result = rowdiff.compare("old.rowdiff", new.to_pandas(), secret_file="secret")
    assert (result.changed_keys, result.columns) == ([["2"]], {"v": None}) and "1 key changed" in result.summary()
    rowdiff.assert_equal(old, "old.rowdiff", secret_file="secret")
    with pytest.raises(AssertionError, match=str(golden)):
        rowdiff.fingerprint(new, like="old.rowdiff", secret_file="secret", expect=golden.fingerprint)
    assert rowdiff.fingerprint(old, where="id = 1") == rowdiff.fingerprint(new.slice(0, 1))
