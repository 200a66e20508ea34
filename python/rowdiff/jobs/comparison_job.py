"""The functions that run a job, where spark-data-test has them."""

from rowdiff._api import run_comparison_job, run_comparison_job_from_dfs

__all__ = ["run_comparison_job", "run_comparison_job_from_dfs"]
