"""Compares two tables by key, however large, in a fixed amount of memory, and says why they differ."""

from rowdiff._api import assert_equal, compare, run_comparison_job, run_comparison_job_from_dfs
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
from rowdiff._fingerprint import Fingerprint, fingerprint
from rowdiff._native import VERSION
from rowdiff._results import Cause, DatasetResult, JobResult, Result
from rowdiff._store import (
    Load,
    Log,
    LoggedLoad,
    Mending,
    Verification,
    Version,
    capture,
    export,
    forget,
    log,
    undo,
    verify,
)

__version__ = VERSION
__all__ = [
    "Cause",
    "ComparisonJobConfig",
    "DataframeConfig",
    "DatasetConfig",
    "DatasetParams",
    "DatasetResult",
    "Fingerprint",
    "InputError",
    "InternalError",
    "JobResult",
    "Load",
    "Log",
    "LoggedLoad",
    "Mending",
    "OutputConfig",
    "OutputError",
    "ResourceError",
    "Result",
    "RowdiffError",
    "TestParams",
    "UsageError",
    "Verification",
    "Version",
    "assert_equal",
    "capture",
    "compare",
    "export",
    "fingerprint",
    "forget",
    "log",
    "parse_comparison_job_config",
    "run_comparison_job",
    "run_comparison_job_from_dfs",
    "undo",
    "verify",
]
