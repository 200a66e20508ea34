"""A task's temporary files."""

import os
import tempfile

from rowdiff._settings import Limits


def scratch_folder(limits: Limits) -> "tempfile.TemporaryDirectory[str]":
    """In Spark's own scratch space if it names one, which it clears even after a task is killed."""
    parent = limits.temp_dir or os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0] or None
    return tempfile.TemporaryDirectory(prefix="rowdiff-", dir=parent and os.fspath(parent))
