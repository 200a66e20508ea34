"""spark-data-test's configuration classes. The keyword-only fields are rowdiff's own."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from rowdiff._settings import Amounts, Durations, FilePath, Switch


@dataclass
class TestParams:
    """How far apart numbers may be. 0.0 forgives nothing."""

    # Keeps pytest from collecting the class.
    __test__ = False

    difference_tolerance: float = 0.0


@dataclass
class DatasetParams:
    """One dataset's name, key and rules."""

    dataset_name: str
    primary_keys: Sequence[str]
    test_params: TestParams | Mapping[str, Any] = field(default_factory=TestParams)
    select_cols: Sequence[str] = field(default_factory=lambda: ["*"])
    drop_cols: Sequence[str] = field(default_factory=list)
    _: KW_ONLY
    rename: Mapping[str, str] | None = None
    types: Mapping[str, str] | None = None
    tolerance: Amounts | None = None
    rel_tolerance: Amounts | None = None
    time_tolerance: Durations | None = None
    trim: Switch = False
    ignore_case: Switch = False
    empty_is_null: Switch = False
    mask: Switch = False
    allow_duplicates: bool = False


@dataclass
class DataframeConfig:
    """Where one side is, and how to read it."""

    path: FilePath
    file_format: str = "parquet"
    spark_options: Mapping[str, Any] = field(default_factory=dict)


@dataclass
class OutputConfig:
    """Where and how to write the reports."""

    output_dir: FilePath
    output_file_format: str = "parquet"
    spark_options: Mapping[str, Any] = field(default_factory=dict)
    no_of_partitions: int = -1
    _: KW_ONLY
    only_differences: bool = False


@dataclass
class DatasetConfig:
    """One pair of tables."""

    params: DatasetParams | Mapping[str, Any]
    source_config: DataframeConfig | Mapping[str, Any]
    target_config: DataframeConfig | Mapping[str, Any]


@dataclass
class ComparisonJobConfig:
    """Several pairs of tables, with one set of reports."""

    job_name: str
    dataset_configs: Sequence[DatasetConfig | Mapping[str, Any]]
    output_config: OutputConfig | Mapping[str, Any]
