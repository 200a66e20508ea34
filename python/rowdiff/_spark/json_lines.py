"""JSON that Spark reads as lines and the engine parses, since Spark's parser rounds numbers and drops fields."""

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
from pyspark.sql import DataFrame

from rowdiff import _native
from rowdiff._errors import InputError
from rowdiff._settings import Limits
from rowdiff._sources import Source, option_pairs
from rowdiff._spark.scratch import scratch_folder
from rowdiff._spark.sides import Batches, Side, distinct

# Not `mode`: an object that spans lines may be cut in two between batches, and both halves would be dropped.
PARSER_OPTIONS = ("charset", "encoding")
ADVICE = "on Spark, no mode lets malformed JSON by, and an object over several lines needs multiLine=true"


@dataclass(frozen=True)
class Parser:
    options: Sequence[tuple[str, str]]
    limits: Limits
    # What the whole table showed of its fields.
    fields: str = "[]"

    def read(self, lines: Sequence[bytes], *, with_rows: bool) -> tuple[pa.RecordBatch, str]:
        with scratch_folder(self.limits) as scratch:
            path = Path(scratch, "lines.json")
            path.write_bytes(b"\n".join(lines))
            try:
                rows, fields = _native.read_json(Source(path, None, self.options), self.fields, with_rows, self.limits)
            except InputError as error:
                message = str(error).replace(str(path), "in one of Spark's batches of JSON lines")
                raise InputError(f"{message}; {ADVICE}") from None
        return pa.record_batch(rows), fields

    def survey(self, batches: Batches) -> Iterator[str]:
        shares = (batch["line"].to_pylist() for batch in batches)
        return (self.read(lines, with_rows=False)[1] for lines in shares if any(map(bytes.strip, lines)))

    def rows(self, batches: Batches) -> Batches:
        """The fields, and then the values of the partition folders."""
        for batch in batches:
            cells = zip(*(column.to_pylist() for column in batch.columns), strict=True)
            for folders, lines in itertools.groupby(cells, lambda row: row[1:]):
                rows, _ = self.read([line[0] for line in lines], with_rows=True)
                columns = [*rows.columns, *(pa.repeat(pa.scalar(value, pa.string()), len(rows)) for value in folders)]
                yield pa.record_batch(columns, names=[f"c{index}" for index in range(len(columns))])


def parsed(text: DataFrame, options: Mapping[str, str], limits: Limits) -> tuple[DataFrame, Side]:
    """From Spark's `text` format. Its columns are the line and the partition folders."""
    folders = text.columns[1:]
    named = text.toDF("line", *(f"folder{index}" for index in range(len(folders))))
    lines = named.withColumn("line", named.line.cast("binary"))
    parser = Parser(option_pairs({name: options.get(name) for name in PARSER_OPTIONS}), limits)
    known = [field for survey in distinct(lines, parser.survey) for field in json.loads(survey)]
    if not known:
        raise InputError("the JSON is empty, so it has no columns")
    empty, fields = Parser((), limits._replace(temp_dir=None), json.dumps(known)).read([], with_rows=False)
    # As on one machine, a field in the files goes before a folder of its name.
    shadowed = [f"folder{index}" for index, name in enumerate(folders) if name in empty.schema.names]
    schema = pa.schema([*empty.schema, *((name, pa.string()) for name in folders if name not in empty.schema.names)])
    return lines.drop(*shadowed), Side(schema, (), parse=replace(parser, fields=fields).rows)
