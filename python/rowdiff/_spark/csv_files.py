"""CSV as Spark parses it. What its parser would hide is counted or refused."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, functions

from rowdiff._errors import InputError
from rowdiff._spark.sides import Batches, Side, prepared

# Reads the files with these options.
Loader = Callable[[Mapping[str, str]], DataFrame]

# Spark's own defaults would turn bad rows into NULLs and line files up by position.
DEFAULTS = {"enforceschema": "false", "mode": "FAILFAST", "multiline": "true", "unescapedquotehandling": "RAISE_ERROR"}
NO_VALUE = "\0no value"
# No option may turn `""` into NULL or into other text, or one type into another.
FIXED = {"nullvalue": NO_VALUE, "emptyvalue": "", "inferschema": "false"}


def parsed(load: Loader, given: Mapping[str, str], null_values: Sequence[str]) -> tuple[DataFrame, Side]:
    options = {**DEFAULTS, **given, **FIXED}
    frame = load(options)
    # `k=v` folders add columns after the files' own.
    folders = {unquote(name) for file in frame.inputFiles()[:1] for name in re.findall(r"/([^/=]+)=(?=[^/]*/)", file)}
    own = len(frame.columns)
    while own > 1 and frame.columns[own - 1] in folders:
        own -= 1
    if "columns" in options:
        frame = frame.toDF(*_names(options["columns"], own), *frame.columns[own:])
    frame, side = prepared(frame, {})

    if markers := [marker for marker in null_values if marker]:
        _refuse_quoted(markers, load, options)
        cells = [frame[name] for name in frame.columns]
        cells[:own] = (functions.when(~cell.isin(markers), cell) for cell in cells[:own])
        frame = frame.select([cell.alias(name) for cell, name in zip(cells, frame.columns, strict=True)])
    return frame, replace(
        side,
        schema=pa.schema(field.with_metadata({"rowdiff.untyped": ""}) for field in side.schema),
        parse=None if options.keys() & {"charset", "encoding"} else _well_encoded,
        malformed_rows=_malformed_rows(load, options),
    )


def _names(option: str, count: int) -> list[str]:
    names = [name.strip() for name in option.split(",")]
    if len(names) != count:
        raise InputError(f"the option columns has {len(names)} names, but the CSV has {count} columns")
    return names


def _refuse_quoted(markers: Sequence[str], load: Loader, options: Mapping[str, str]) -> None:
    """A marker in quotes is text, but Spark's parser does not say which fields were quoted."""

    def literal(text: str) -> str:
        return "".join(f"\\x{{{ord(letter):x}}}" for letter in text)

    quote, escape = options.get("quote", '"'), options.get("escape", "\\")
    if not quote.strip("\0"):
        return
    maybe_escape = f"[{literal(quote + escape)}]?"
    spellings = ("".join(maybe_escape + literal(letter) for letter in marker) for marker in markers)
    as_lines = {"sep": "\1\2", "quote": "", "comment": "\0", "header": "false", "enforceschema": "true"}
    lines = load({**options, **as_lines, "mode": "PERMISSIVE", "ignoreleadingwhitespace": "false"})
    if lines.where(lines["_c0"].rlike(f"{literal(quote)}({'|'.join(spellings)}){literal(quote)}")).take(1):
        raise InputError(
            "the CSV has the option nullValue's text in quotes, which Spark cannot tell from NULL; "
            "run this job without a session"
        )


def _malformed_rows(load: Loader, options: Mapping[str, str]) -> int:
    mode = options["mode"].upper()
    if mode not in ("DROPMALFORMED", "PERMISSIVE", "FAILFAST"):
        raise InputError("option mode: it is not FAILFAST, DROPMALFORMED or PERMISSIVE")
    if mode == "FAILFAST":
        return 0
    every, whole = (load({**options, "mode": mode}).count() for mode in ("PERMISSIVE", "DROPMALFORMED"))
    if mode == "DROPMALFORMED" and every and not whole:
        raise InputError("mode=DROPMALFORMED dropped every row; check the options sep, quote and escape")
    return every - whole


def _well_encoded(batches: Batches) -> Batches:
    """Spark turns all bytes that it cannot decode into one character."""
    for batch in batches:
        if any(pc.any(pc.match_substring(column, "\ufffd")).as_py() for column in batch.columns):
            raise InputError("the CSV has U+FFFD or bytes that are not UTF-8; set the option encoding")
        yield batch
