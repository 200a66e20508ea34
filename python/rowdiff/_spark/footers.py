"""What Parquet files say about themselves, and Spark's reader passes over."""

import base64
import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from pyspark.sql import DataFrame

from rowdiff._errors import InputError
from rowdiff._sources import range_indexes
from rowdiff._spark.session import hadoop_conf, hadoop_path

# The driver reads them one by one.
MOST_FILES = 64
# These mean what their storage means.
PLAIN_EXTENSIONS = ("arrow.json", "arrow.uuid", "arrow.opaque", "google:sqlType:")


def misread_columns(frame: DataFrame) -> dict[str, str]:
    """The columns that Spark would take for their bare storage, with what they are."""
    found: dict[str, str] = {}
    files = sorted(frame.inputFiles())
    for file in files[:: len(files) // MOST_FILES + 1]:
        said = _key_values(frame, file)
        for name in range_indexes(said.get("pandas")).keys() - set(frame.columns):
            raise InputError(f"Spark does not read the pandas index {name!r}; run this job without a session")
        if "geo" in said:
            found |= dict.fromkeys(json.loads(said["geo"]).get("columns", ()), "geometry")
        if "ARROW:schema" in said:
            schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(said["ARROW:schema"])))
            found |= {field.name: meaning for field in schema for meaning in _meanings(field)}
    return found


def _key_values(frame: DataFrame, file: str) -> dict[str, str]:
    spark = frame.sparkSession
    jvm: Any = spark._jvm
    without_groups = jvm.org.apache.parquet.format.converter.ParquetMetadataConverter.SKIP_ROW_GROUPS
    reader = jvm.org.apache.parquet.hadoop.ParquetFileReader
    footer = reader.readFooter(hadoop_conf(spark), hadoop_path(spark, unquote(file)), without_groups)
    said = footer.getFileMetaData().getKeyValueMetaData()
    return {key: value for key in ("pandas", "geo", "ARROW:schema") if (value := said.get(key))}


def _meanings(field: pa.Field) -> Iterator[str]:
    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    name = getattr(kind, "extension_name", None) or (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    if name and not name.startswith(PLAIN_EXTENSIONS):
        yield name
    if pa.types.is_duration(kind):
        yield str(kind)
    for index in range(kind.num_fields):
        yield from _meanings(kind.field(index))
