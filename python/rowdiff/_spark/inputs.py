"""Has Spark read a job's inputs, in ways that lose nothing."""

from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession

from rowdiff._errors import InputError
from rowdiff._settings import Json, Limits
from rowdiff._sources import option_pairs
from rowdiff._spark import json_lines
from rowdiff._spark.session import file_system, hadoop_path, setting
from rowdiff._spark.sides import Batches, Side, prepared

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
CSV_DEFAULTS = {
    "enforceschema": "false",
    "mode": "FAILFAST",
    "multiline": "true",
    "nullvalue": "\0no value",
    "unescapedquotehandling": "RAISE_ERROR",
}
# Each name with Spark's format and its defaults.
FILE_FORMATS: dict[str, tuple[str, Mapping[str, str]]] = {
    "csv": ("csv", CSV_DEFAULTS),
    "tsv": ("csv", {**CSV_DEFAULTS, "delimiter": "\t"}),
    "orc": ("orc", {"mergeschema": "true"}),
    "parquet": ("parquet", {"mergeschema": "true"}),
    **{name: ("text", {}) for name in ("json", "jsonl", "ndjson")},
}
MANAGED_TABLES = {"_delta_log": "delta", ".hoodie": "hudi", "metadata/*.metadata.json": "iceberg"}


def read(spark: SparkSession, config: Json, limits: Limits) -> tuple[DataFrame, Side]:
    name = (config.get("file_format") or "parquet").lower()
    options = {option.lower(): value for option, value in option_pairs(config.get("spark_options") or {})}
    if "skiprows" in options:
        raise InputError("Spark has no option skipRows; run this job without a session")
    if name == "table":
        return prepared(spark.read.options(**options).table(config["path"]), _value_options(options))
    if name not in FILE_FORMATS:
        return prepared(_load(spark, name, config["path"], options), _value_options(options))

    file_format, defaults = FILE_FORMATS[name]
    own = {**defaults, **options, "inferschema": "false"}
    if file_format == "text":
        own = {**own, "wholetext": options.get("multiline", "false"), "encoding": "UTF-8"}
    frame = _load(spark, file_format, config["path"], own)
    _refuse_managed_table(spark, frame)
    if file_format == "text":
        frame, side = json_lines.parsed(frame, options, limits)
        side = replace(side, options=option_pairs(_value_options(options)))
    else:
        frame, side = prepared(frame, _value_options(options))
    if file_format == "csv":
        untyped = pa.schema(field.with_metadata({"rowdiff.untyped": ""}) for field in side.schema)
        side = replace(side, schema=untyped, parse=None if options.keys() & {"charset", "encoding"} else _well_encoded)
        # Spark's inference reads 007 as 7 and rounds long numbers.
        if options.get("inferschema", "").lower() == "true":
            side = side.with_inferred_types(frame, limits)
    if (mode := options.get("mode", "FAILFAST").upper()) != "FAILFAST":
        side = replace(side, notes=[f"malformed rows are not counted on Spark, and mode={mode} lets them by"])
    return frame, side


def _value_options(options: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in options.items() if name in VALUE_OPTIONS}


def _load(spark: SparkSession, file_format: str, path: str, options: Mapping[str, str]) -> DataFrame:
    # A folder named `code=007` would become 7.
    with setting(spark, "spark.sql.sources.partitionColumnTypeInference.enabled", "false"):
        return spark.read.options(**options).format(file_format).load(path)


def _refuse_managed_table(spark: SparkSession, frame: DataFrame) -> None:
    for file in frame.inputFiles()[:1]:
        folder = hadoop_path(spark, unquote(file)).getParent()
        while folder.getName() == "data" or "=" in folder.getName():
            folder = folder.getParent()
        for mark, kind in MANAGED_TABLES.items():
            if file_system(spark, folder).globStatus(hadoop_path(spark, f"{folder}/{mark}")):
                raise InputError(f"{folder} is a table whose files are not its rows; set file_format to {kind}")


def _well_encoded(batches: Batches) -> Batches:
    """Spark turns all bytes that it cannot decode into one character."""
    for batch in batches:
        if any(pc.any(pc.match_substring(column, "\ufffd")).as_py() for column in batch.columns):
            raise InputError("the CSV has U+FFFD or bytes that are not UTF-8; set the option encoding")
        yield batch
