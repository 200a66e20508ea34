"""The configuration classes, where spark-data-test has them."""

from rowdiff._config import ComparisonJobConfig, DataframeConfig, DatasetConfig, DatasetParams, OutputConfig, TestParams

__all__ = ["ComparisonJobConfig", "DataframeConfig", "DatasetConfig", "DatasetParams", "OutputConfig", "TestParams"]
