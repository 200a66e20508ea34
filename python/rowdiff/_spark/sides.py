"""DataFrames, and what the engine must know of them."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, DataFrame, functions
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import ArrayType, DataType, MapType, StringType, StructField, StructType

from rowdiff import _native
from rowdiff._settings import Limits
from rowdiff._sources import Source, option_pairs

Batches = Iterator[pa.RecordBatch]
# Arrow cannot carry these from Spark, nor NULL's type inside a collection.
AS_TEXT = ("YearMonthIntervalType", "CalendarIntervalType", "NullType")


@dataclass(frozen=True)
class Side:
    """What executors are told of one table, whose DataFrame has the columns `c0`, `c1` and so on."""

    schema: pa.Schema
    options: Sequence[tuple[str, str]]
    surveys: Sequence[str] = ()
    malformed_rows: int = 0
    # What Spark's reader has left out, each as JSON.
    exceptions: Sequence[str] = ()
    # The columns whose meaning Spark's reader has lost, with what they are.
    misread: Sequence[tuple[str, str]] = ()
    # Makes those columns, or checks them, on the executors.
    parse: Callable[[Batches], Batches] | None = None

    def source(self, batches: Sequence[pa.RecordBatch] = ()) -> Source:
        return Source(
            None, pa.RecordBatchReader.from_batches(self.schema, batches), self.options, self.surveys, self.exceptions
        )

    def source_at(self, path: Path) -> Source:
        """The rows of an Arrow file. The option `format` would be taken for the file's own, so it needs a stream."""
        if "format" in dict(self.options):
            return Source(None, pa.ipc.open_stream(pa.OSFile(str(path))), self.options, self.surveys, self.exceptions)
        return Source(path, None, self.options, self.surveys, self.exceptions)

    def keeping(self, columns: Sequence[int]) -> "Side":
        """The other columns keep their names, for rules to refer to, but carry nothing."""
        kept = set(columns)
        fields = [
            field if index in kept else pa.field(field.name, pa.null()) for index, field in enumerate(self.schema)
        ]
        return replace(self, schema=pa.schema(fields))

    def select(self, frame: DataFrame) -> DataFrame:
        """Leaves out what carries nothing. Rows without any column would be lost."""
        empty = {f"c{index}" for index, field in enumerate(self.schema) if field.type == pa.null()}
        return frame.select([frame[name] for name in frame.columns if name not in empty] or [functions.lit(True)])

    def rows(self, batches: Batches) -> Batches:
        for batch in self.parse(batches) if self.parse else batches:
            columns = [
                pa.nulls(len(batch)) if field.type == pa.null() else batch[f"c{index}"].cast(field.type)
                for index, field in enumerate(self.schema)
            ]
            yield pa.record_batch(columns, schema=self.schema)

    def with_inferred_types(self, frame: DataFrame, limits: Limits) -> "Side":
        def survey(batches: Batches) -> Iterator[str]:
            return (_native.survey(self.source([batch]), limits) for batch in self.rows(batches))

        surveys = distinct(frame, survey) or [_native.survey(self.source(), limits._replace(temp_dir=None))]
        return replace(self, options=[*self.options, ("inferSchema", "true")], surveys=surveys)


def distinct(frame: DataFrame, survey: Callable[[Batches], Iterator[str]]) -> list[str]:
    """What `survey` finds on the executors, in the order of the partitions."""

    def findings(batches: Batches) -> Batches:
        yield pa.record_batch({"finding": pa.array(dict.fromkeys(survey(batches)).keys(), pa.string())})

    return list(dict.fromkeys(row.finding for row in frame.mapInArrow(findings, "finding string").collect()))


def prepared(frame: DataFrame, options: Mapping[str, Any]) -> tuple[DataFrame, Side]:
    """`mapInArrow` takes a name with a dot for a nested field, so the columns are numbered."""
    numbered = frame.toDF(*(f"c{index}" for index in range(len(frame.columns))))
    columns, fields = [], []
    for name, field in zip(frame.columns, numbered.schema, strict=True):
        column, arrow_field = _carried(numbered[field.name], field.dataType)
        columns.append(column.alias(field.name))
        fields.append(arrow_field.with_name(name))
    return numbered.select(columns), Side(pa.schema(fields), option_pairs(options))


def _carried(column: Column, kind: DataType) -> tuple[Column, pa.Field]:
    if "VariantType()" in repr(kind):
        return functions.to_json(column), pa.field("", pa.string(), metadata={"rowdiff.json": ""})
    if kind.simpleString() == "void":
        return column, pa.field("", pa.null())
    portable = _portable(kind)
    column = column if portable.simpleString() == kind.simpleString() else column.cast(portable)
    return column, arrow_schema(StructType([StructField("", portable)])).field(0)


def _portable(kind: DataType) -> DataType:
    """Also nullable throughout, since the fields of a NULL struct are NULL whatever they declare."""
    if isinstance(kind, StructType):
        return StructType([StructField(field.name, _portable(field.dataType)) for field in kind])
    if isinstance(kind, ArrayType):
        return ArrayType(_portable(kind.elementType))
    if isinstance(kind, MapType):
        return MapType(_portable(kind.keyType), _portable(kind.valueType))
    return StringType() if type(kind).__name__ in AS_TEXT else kind


def arrow_schema(schema: StructType) -> pa.Schema:
    # Later PySparks ask for the zone that earlier ones assume.
    zone = {"timezone": "UTC"} if "timezone" in inspect.signature(to_arrow_schema).parameters else {}
    return to_arrow_schema(schema, **zone)
