"""Has Spark write the reports beside the earlier ones, and then puts them in place."""

import functools
import uuid
from collections.abc import Iterable, Mapping, Sequence

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from rowdiff._errors import OutputError, UsageError
from rowdiff._settings import Json, Limits
from rowdiff._sources import option_pairs
from rowdiff._spark.session import file_system, hadoop_path, setting
from rowdiff._spark.sides import arrow_schema
from rowdiff._spark.tasks import COLUMNS, OVERALL, ROWS, unpack

# The verdict leaves first and arrives last, so it never stands beside another run's details.
FOLDERS = (OVERALL, COLUMNS, ROWS, "unmatched_rows", "only_in_source", "only_in_target")
# Spark's own defaults would trim text, cut times to milliseconds and leave out NULLs.
WRITE_DEFAULTS = {
    "csv": {"header": "true", "escape": '"', "ignoreleadingwhitespace": "false", "ignoretrailingwhitespace": "false"},
    "json": {
        "ignorenullfields": "false",
        "timestampformat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
        "timestampntzformat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
    },
}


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
        self._path = functools.partial(hadoop_path, spark)
        root = self._path(f"{config['output_dir']}/{subfolder}")
        self._files = file_system(spark, root)

        self._root = self._files.makeQualified(root).toString().rstrip("/")

    def check_outside(self, frame: DataFrame) -> None:
        folders = tuple(f"{self._path(f'{self._root}/{name}').toUri().getRawPath()}/" for name in FOLDERS)
        for file in frame.inputFiles():
            if any(folder in file for folder in folders):
                raise OutputError(
                    f"{file} is inside a report folder and would be replaced; choose another output folder"
                )

    def exist(self) -> bool:
        return bool(self._files.exists(self._path(f"{self._root}/{OVERALL}")))

    def write(self, tables: Mapping[str, tuple[pa.Schema, Sequence[DataFrame]]], limits: Limits) -> None:
        """Each table comes with the DataFrames that hold its fragments, among others."""
        staging = f"{self._root}/.rowdiff-staging-{uuid.uuid4().hex}"
        try:
            for folder, (schema, frames) in tables.items():
                own = functools.reduce(
                    lambda a, b: a.union(b), (frame.where(frame.folder == folder) for frame in frames)
                )
                self._write_table(_rows(own, schema, limits), f"{staging}/new/{folder}")
            self._files.mkdirs(self._path(f"{staging}/old"))
        except BaseException:
            self._files.delete(self._path(staging), True)
            raise
        self._move(FOLDERS, self._root, f"{staging}/old")
        self._move(reversed(FOLDERS), f"{staging}/new", self._root)
        self._files.delete(self._path(staging), True)

    def _write_table(self, rows: DataFrame, path: str) -> None:
        # `coalesce` would do, but it makes one task of all the partitions before it.
        rows = rows.repartition(self.most_files) if self.most_files > 0 else rows
        with setting(rows.sparkSession, "spark.sql.caseSensitive", "true"):
            rows.write.format(self.format).options(**{**WRITE_DEFAULTS.get(self.format, {}), **self.options}).save(path)

    def _move(self, names: Iterable[str], old_parent: str, new_parent: str) -> None:
        for name in names:
            old, new = self._path(f"{old_parent}/{name}"), self._path(f"{new_parent}/{name}")
            if self._files.exists(old) and not self._files.rename(old, new):
                raise OutputError(f"cannot move {old} to {new}")


def _rows(fragments: DataFrame, schema: pa.Schema, limits: Limits) -> DataFrame:
    # Spark has no nanoseconds, which only inference from CSV brings about.
    fields = (field.with_type(pa.string()) if getattr(field.type, "unit", "") == "ns" else field for field in schema)
    spark_schema = from_arrow_schema(pa.schema(fields), prefer_timestamp_ntz=True)
    return fragments.mapInArrow(functools.partial(unpack, arrow_schema(spark_schema), limits), spark_schema)
