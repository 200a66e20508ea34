"""Has Spark read a job's inputs, in ways that lose nothing."""

import functools
from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import unquote

from pyspark.sql import DataFrame, SparkSession

from rowdiff import _native
from rowdiff._errors import InputError
from rowdiff._settings import Json, Limits
from rowdiff._sources import option_pairs, session_zone, with_defaults
from rowdiff._spark import csv_files, files, footers, json_lines
from rowdiff._spark.session import file_system, hadoop_path, setting
from rowdiff._spark.sides import Side, prepared

# The options that say how text is read as a value. The others are Spark's business.
VALUE_OPTIONS = {
    "binaryformat",
    "dateformat",
    "decimalseparator",
    "nanvalue",
    "negativeinf",
    "positiveinf",
    "thousandsseparator",
    "timestampformat",
    "timezone",
}
# The options of Spark's file readers that rowdiff's own lack. Spark itself ignores one that is misspelt.
SPARK_OPTIONS = {
    "basepath",
    "chartoescapequoteescaping",
    "datetimerebasemode",
    "emptyvalue",
    "ignorecorruptfiles",
    "ignoremissingfiles",
    "int96rebasemode",
    "linesep",
    "modifiedafter",
    "modifiedbefore",
    "unescapedquotehandling",
}
# Those of rowdiff's reading options that work here. Any other is refused.
SUPPORTED = VALUE_OPTIONS | set(
    """charset columns comment delimiter encoding escape header ignoreleadingwhitespace ignoretrailingwhitespace
    inferschema mergeschema mode multiline nullvalue pathglobfilter quote recursivefilelookup sep""".split()  # noqa: SIM905
)
# Each name with Spark's format and its defaults.
FILE_FORMATS: dict[str, tuple[str, Mapping[str, str]]] = {
    "csv": ("csv", {}),
    "tsv": ("csv", {"delimiter": "\t"}),
    "orc": ("orc", {"mergeschema": "true"}),
    "parquet": ("parquet", {"mergeschema": "true"}),
    **{name: ("text", {}) for name in ("json", "jsonl", "ndjson")},
}
MANAGED_TABLES = {"_delta_log": "delta", ".hoodie": "hudi", "metadata/*.metadata.json": "iceberg"}


def read(spark: SparkSession, config: Json, limits: Limits) -> tuple[DataFrame, Side]:
    name = (config.get("file_format") or "parquet").lower()
    given = with_defaults(config.get("spark_options") or {}, session_zone(spark))
    pairs = [(option.lower(), value) for option, value in option_pairs(given)]
    options = dict(pairs)
    value_options = {option: value for option, value in pairs if option in VALUE_OPTIONS}
    if name == "table":
        return prepared(spark.read.options(**options).table(config["path"]), value_options)
    if name not in FILE_FORMATS:
        return prepared(_load(spark, name, config["path"], options), value_options)

    for option, value in option_pairs(given):
        is_ours = option.lower() not in SPARK_OPTIONS and _native.check_option(option, value)
        if is_ours and option.lower() not in SUPPORTED:
            raise InputError(f"Spark has no option {option}; run this job without a session")
    file_format, defaults = FILE_FORMATS[name]
    load, options = functools.partial(_load_files, spark, file_format, config["path"]), {**defaults, **options}
    if file_format == "csv":
        frame, side = csv_files.parsed(load, options, [value for option, value in pairs if option == "nullvalue"])
    elif file_format == "text":
        text = load({**options, "wholetext": options.get("multiline", "false"), "encoding": "UTF-8"})
        frame, side = json_lines.parsed(text, options, limits)
        # The engine must know that these strings were JSON's.
        value_options["format"] = "json"
    else:
        typed = load(options)
        frame, side = prepared(typed, {})
        side = replace(side, misread=list(footers.misread_columns(typed).items()) if file_format == "parquet" else ())
    exceptions = files.exceptions(frame, config["path"], file_format, options)
    side = replace(side, options=option_pairs(value_options), exceptions=exceptions)
    # Spark's inference reads 007 as 7 and rounds long numbers.
    if file_format == "csv" and options.get("inferschema", "").lower() == "true":
        side = side.with_inferred_types(frame, limits)
    return frame, side


def _load(spark: SparkSession, file_format: str, path: str, options: Mapping[str, str]) -> DataFrame:
    # A folder named `code=007` would become 7.
    with setting(spark, "spark.sql.sources.partitionColumnTypeInference.enabled", "false"):
        return spark.read.options(**options).format(file_format).load(path)


def _load_files(spark: SparkSession, file_format: str, path: str, options: Mapping[str, str]) -> DataFrame:
    """Refuses the files of a managed table."""
    frame = _load(spark, file_format, path, options)
    for file in frame.inputFiles()[:1]:
        folder = hadoop_path(spark, unquote(file)).getParent()
        while folder.getName() == "data" or "=" in folder.getName():
            folder = folder.getParent()
        for mark, kind in MANAGED_TABLES.items():
            if file_system(spark, folder).globStatus(hadoop_path(spark, f"{folder}/{mark}")):
                raise InputError(f"{folder} is a table whose files are not its rows; set file_format to {kind}")
    return frame
