"""The reader of configurations, where spark-data-test has it."""

from rowdiff._config import parse_comparison_job_config

__all__ = ["parse_comparison_job_config"]
