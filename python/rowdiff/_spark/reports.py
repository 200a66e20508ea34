"""Has Spark write the reports beside the earlier ones, and then puts them in place."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from rowdiff import _native
from rowdiff._errors import OutputError, UsageError
from rowdiff._settings import Json, Limits
from rowdiff._sources import option_pairs
from rowdiff._spark.session import file_system, hadoop_path, setting
from rowdiff._spark.sides import arrow_schema
from rowdiff._spark.tasks import unpack

# Spark's own defaults would trim text, cut times to milliseconds and leave out NULLs.
WRITE_DEFAULTS = {
    "csv": {"header": "true", "escape": '"', "ignoreleadingwhitespace": "false", "ignoretrailingwhitespace": "false"},
    "json": {
        "ignorenullfields": "false",
        "timestampformat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
        "timestampntzformat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
    },
}


class Folders:
    """What the engine's swap needs of a Hadoop file system. Paths are below the reports' root."""

    def __init__(self, spark: SparkSession, root: str) -> None:
        self._spark, self._files = spark, file_system(spark, hadoop_path(spark, root))
        self.root: str = self._files.makeQualified(hadoop_path(spark, root)).toString().rstrip("/")

    def path(self, name: str) -> Any:
        return hadoop_path(self._spark, f"{self.root}/{name}")

    def exists(self, name: str) -> bool:
        return bool(self._files.exists(self.path(name)))

    def entries(self, name: str) -> list[tuple[str, bool]]:
        return [(entry.getPath().getName(), entry.isDirectory()) for entry in self._files.listStatus(self.path(name))]

    def create(self, name: str) -> None:
        if not self._files.mkdirs(self.path(name)):
            raise OSError(f"cannot make {self.path(name)}")

    def rename(self, old: str, new: str) -> None:
        if not self._files.rename(self.path(old), self.path(new)):
            raise OSError(f"cannot move {self.path(old)} to {self.path(new)}")

    def remove(self, name: str) -> None:
        if not self._files.delete(self.path(name), True) and self.exists(name):
            raise OSError(f"cannot remove {self.path(name)}")


class Reports:
    def __init__(self, spark: SparkSession, config: Json, subfolder: str) -> None:
        if not config.get("output_dir"):
            raise UsageError("output_config.output_dir is missing; it is a path")
        self.format = (config.get("output_file_format") or "parquet").lower()
        self.options = {name.lower(): value for name, value in option_pairs(config.get("spark_options") or {})}
        self.most_files = config.get("no_of_partitions") or 0
        # Spark takes the rows from files of this kind.
        self.engine_output = {
            "output_file_format": "csv" if self.format == "csv" else "parquet",
            "spark_options": {"escapeFormulas": self.options.pop("escapeformulas", "true")},
            "only_differences": config.get("only_differences"),
        }
        self._folders = Folders(spark, f"{config['output_dir']}/{subfolder}")

    def check_outside(self, frame: DataFrame) -> None:
        folders = [f"{self._folders.path(name).toUri().getRawPath()}/" for name in _native.replaced_folders()]
        for file in frame.inputFiles():
            if any(folder in file for folder in folders):
                raise OutputError(
                    f"{file} is inside a report folder and would be replaced; choose another output folder"
                )

    def write(
        self, tables: Mapping[str, tuple[pa.Schema, Sequence[DataFrame]]], limits: Limits, *, replace: bool
    ) -> None:
        """Each table comes with the DataFrames that hold its fragments, among others."""
        staging = _native.Staging(self._folders)
        try:
            if replace or not staging.has_earlier_reports():
                for folder, (schema, frames) in tables.items():
                    own = functools.reduce(
                        lambda a, b: a.union(b), (frame.where(frame.folder == folder) for frame in frames)
                    )
                    self._write_table(_rows(own, schema, limits), f"{self._folders.root}/{staging.folder()}/{folder}")
                staging.commit()
        finally:
            staging.clear()

    def _write_table(self, rows: DataFrame, path: str) -> None:
        # `coalesce` would do, but it makes one task of all the partitions before it.
        rows = rows.repartition(self.most_files) if self.most_files > 0 else rows
        with setting(rows.sparkSession, "spark.sql.caseSensitive", "true"):
            rows.write.format(self.format).options(**{**WRITE_DEFAULTS.get(self.format, {}), **self.options}).save(path)


def _rows(fragments: DataFrame, schema: pa.Schema, limits: Limits) -> DataFrame:
    # Spark has no nanoseconds, which only inference from CSV brings about.
    fields = (field.with_type(pa.string()) if getattr(field.type, "unit", "") == "ns" else field for field in schema)
    spark_schema = from_arrow_schema(pa.schema(fields), prefer_timestamp_ntz=True)
    return fragments.mapInArrow(functools.partial(unpack, arrow_schema(spark_schema), limits), spark_schema)
