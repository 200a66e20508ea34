"""Compares two tables by key, however large, in a fixed amount of memory, and says why they differ."""

from rowdiff._api import assert_equal, capture, compare, run_comparison_job, run_comparison_job_from_dfs
from rowdiff._config import (
    ComparisonJobConfig,
    DataframeConfig,
    DatasetConfig,
    DatasetParams,
    OutputConfig,
    TestParams,
    parse_comparison_job_config,
)
from rowdiff._errors import InputError, InternalError, OutputError, ResourceError, RowdiffError, UsageError
from rowdiff._native import VERSION
from rowdiff._results import Cause, DatasetResult, JobResult, Load, Result

__version__ = VERSION
__all__ = [
    "Cause",
    "ComparisonJobConfig",
    "DataframeConfig",
    "DatasetConfig",
    "DatasetParams",
    "DatasetResult",
    "InputError",
    "InternalError",
    "JobResult",
    "Load",
    "OutputConfig",
    "OutputError",
    "ResourceError",
    "Result",
    "RowdiffError",
    "TestParams",
    "UsageError",
    "assert_equal",
    "capture",
    "compare",
    "parse_comparison_job_config",
    "run_comparison_job",
    "run_comparison_job_from_dfs",
]
