"""spark-data-test's configuration classes. The keyword-only fields are rowdiff's own."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any, TypeVar

from rowdiff import _native
from rowdiff._errors import UsageError
from rowdiff._options import OwnParams, Renderings
from rowdiff._settings import Json, to_json
from rowdiff._types import FilePath

Config = TypeVar("Config")


@dataclass
class TestParams:
    """How far apart numbers may be. 0.0 forgives nothing."""

    # Keeps pytest from collecting the class.
    __test__ = False

    difference_tolerance: float = 0.0


@dataclass
class DatasetParams(OwnParams):
    """One dataset's name, key and rules."""

    dataset_name: str
    primary_keys: Sequence[str]
    test_params: TestParams | Mapping[str, Any] = field(default_factory=TestParams)
    select_cols: Sequence[str] = field(default_factory=lambda: ["*"])
    drop_cols: Sequence[str] = field(default_factory=list)
    _: KW_ONLY
    tables: bool | list[str] = False


@dataclass
class DataframeConfig:
    """Where one side is, and how to read it."""

    path: FilePath
    file_format: str = "parquet"
    spark_options: Mapping[str, Any] = field(default_factory=dict)


@dataclass
class OutputConfig(Renderings):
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


def for_engine(job: Json) -> str:
    """The job without the place and the format of its tables. Only Spark knows all the places and formats."""
    output = job.get("output_config")
    local = {**output, "output_dir": "unused", "output_file_format": "parquet"} if isinstance(output, dict) else output
    return to_json({**job, "output_config": local})


def outline(job: Json) -> Json:
    """Has the engine check a job and outline its result."""
    report: Json = json.loads(_native.outline(for_engine(job)))
    return report


def parse_comparison_job_config(config: Mapping[str, Any] | None) -> ComparisonJobConfig:
    """Checks a dict in the form of a job file, and turns it into the configuration classes."""
    if not isinstance(config, Mapping) or not config:
        raise UsageError("the configuration is empty, or not a dict")
    outline(json.loads(to_json(config)))
    return _instance(ComparisonJobConfig, config)


PARTS: dict[str, type] = {
    "dataset_configs": DatasetConfig,
    "output_config": OutputConfig,
    "params": DatasetParams,
    "source_config": DataframeConfig,
    "target_config": DataframeConfig,
    "test_params": TestParams,
}


def _instance(kind: type[Config], given: Any) -> Config:
    if isinstance(given, kind):
        return given
    known: Any = kind
    own = {each.name: given[each.name] for each in fields(known) if given.get(each.name) is not None}
    for name in own.keys() & PARTS:
        part, value = PARTS[name], own[name]
        own[name] = [_instance(part, item) for item in value] if part is DatasetConfig else _instance(part, value)
    try:
        return kind(**own)
    except TypeError as cause:
        raise UsageError(str(cause).replace(".__init__()", " is")) from None
