"""DataFrames, and what the engine must know of them."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from rowdiff import _native
from rowdiff._settings import Json, Limits
from rowdiff._sources import Source, option_pairs

# The options that say how text is read as a value. The others are Spark's business.
VALUE_OPTIONS = {
    "dateformat",
    "decimalseparator",
    "nanvalue",
    "negativeinf",
    "nullvalue",
    "positiveinf",
    "thousandsseparator",
    "timestampformat",
    "timezone",
}
# Spark's own defaults would turn bad rows into NULLs, `""` into NULL, and line files up by position.
READ_DEFAULTS = {
    "csv": {"mode": "FAILFAST", "enforceschema": "false", "multiline": "true", "nullvalue": "\0no value"},
    "json": {"mode": "FAILFAST", "prefersdecimal": "true"},
    "orc": {"mergeschema": "true"},
    "parquet": {"mergeschema": "true"},
}


@dataclass(frozen=True)
class Side:
    """What executors are told of one table."""

    schema: pa.Schema
    options: Sequence[tuple[str, str]]
    surveys: Sequence[str] = ()

    def source(self, batches: Sequence[pa.RecordBatch] = ()) -> Source:
        return Source(None, pa.RecordBatchReader.from_batches(self.schema, batches), self.options, self.surveys)

    def keeping(self, columns: Sequence[int]) -> "Side":
        """The other columns keep their names, for rules to refer to, but carry nothing."""
        kept = set(columns)
        fields = [
            field if index in kept else pa.field(field.name, pa.null()) for index, field in enumerate(self.schema)
        ]
        return replace(self, schema=pa.schema(fields))

    def conform(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """From a batch of `plainly_named` columns."""
        given = dict(zip(batch.schema.names, batch.columns, strict=True))
        columns = [
            given[f"c{index}"].cast(field.type) if f"c{index}" in given else pa.nulls(len(batch))
            for index, field in enumerate(self.schema)
        ]
        return pa.record_batch(columns, schema=self.schema)


def plainly_named(frame: DataFrame) -> DataFrame:
    """`mapInArrow` takes a name with a dot for a nested field."""
    return frame.toDF(*(f"c{index}" for index in range(len(frame.columns))))


def arrow_schema(schema: StructType) -> pa.Schema:
    # Later PySparks ask for the zone that earlier ones assume.
    zone = {"timezone": "UTC"} if "timezone" in inspect.signature(to_arrow_schema).parameters else {}
    return to_arrow_schema(schema, **zone)


def side_of(frame: DataFrame, options: Mapping[str, Any]) -> Side:
    return Side(arrow_schema(frame.schema), option_pairs(options))


def read(spark: SparkSession, config: Json, limits: Limits) -> tuple[DataFrame, Side]:
    file_format = (config.get("file_format") or "parquet").lower()
    options = {name.lower(): value for name, value in option_pairs(config.get("spark_options") or {})}
    # Spark's inference reads 007 as 7 and rounds long numbers.
    infers = file_format == "csv" and options.pop("inferschema", "").lower() == "true"
    reader = spark.read.options(**{**READ_DEFAULTS.get(file_format, {}), **options})
    frame = reader.table(config["path"]) if file_format == "table" else reader.format(file_format).load(config["path"])
    side = side_of(frame, {name: value for name, value in options.items() if name in VALUE_OPTIONS})
    if file_format == "csv":
        side = replace(side, schema=pa.schema(field.with_metadata({"rowdiff.untyped": ""}) for field in side.schema))
    return frame, _with_inferred_types(frame, side, limits) if infers else side


def _with_inferred_types(frame: DataFrame, side: Side, limits: Limits) -> Side:
    def survey(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            yield pa.record_batch({"survey": [_native.survey(side.source([side.conform(batch)]), limits)]})

    rows = plainly_named(frame).mapInArrow(survey, "survey string").distinct().collect()
    surveys = [row.survey for row in rows] or [_native.survey(side.source(), limits)]
    return replace(side, options=[*side.options, ("inferSchema", "true")], surveys=surveys)
