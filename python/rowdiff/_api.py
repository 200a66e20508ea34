"""The public functions that compare."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Mapping, Sequence, Sized
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

from rowdiff import _native
from rowdiff._config import ComparisonJobConfig, DatasetParams, OutputConfig
from rowdiff._errors import InputError, UsageError
from rowdiff._options import CompareSettings
from rowdiff._results import JobResult, Result
from rowdiff._settings import RENDERINGS, SIDES, Json, Limits, job_of, names, split, to_json
from rowdiff._sources import SAME_TABLE, is_a, is_on_spark, session_zone, source_of, with_defaults
from rowdiff._types import FilePath, Names

if TYPE_CHECKING:
    from typing_extensions import Unpack

Options = Mapping[str, Any]


@overload
def compare(
    source: object,
    target: object,
    key: Names = (),
    *,
    tables: Literal[False] = False,
    name: str | None = None,
    out: FilePath | None = None,
    source_options: Options | None = None,
    target_options: Options | None = None,
    **settings: Unpack[CompareSettings],
) -> Result: ...


@overload
def compare(
    source: object,
    target: object,
    key: Names = (),
    *,
    tables: Literal[True] | Sequence[str],
    name: str | None = None,
    out: FilePath | None = None,
    source_options: Options | None = None,
    target_options: Options | None = None,
    **settings: Unpack[CompareSettings],
) -> JobResult: ...


def compare(
    source: object,
    target: object,
    key: Names = (),
    *,
    tables: bool | Sequence[str] = False,
    name: str | None = None,
    out: FilePath | None = None,
    source_options: Options | None = None,
    target_options: Options | None = None,
    **settings: Unpack[CompareSettings],
) -> Result | JobResult:
    """Compares two tables by key or, without one, as multisets of whole rows.

    Each is a path, a URL, anything that exports an Arrow stream, or a Spark DataFrame. `out` is a folder for the
    reports. With `tables`, each is a folder of tables, and the result is a job's. A list picks and pairs some of them.
    """
    sides, own_options = (source, target), (source_options, target_options)
    output: Json | None = None if out is None else {"output_dir": out}
    if tables:
        return _job_result(_compare(sides, own_options, key, name, output, settings, is_set=tables))
    if is_on_spark(source):
        return Result(_compare(sides, own_options, key, name, output, settings), None)
    # A folder that does not exist is left to the engine, which names it in its error.
    parent = settings.get("temp_dir")
    scratch = tempfile.TemporaryDirectory(
        prefix="rowdiff-", dir=os.fspath(parent) if parent and os.path.isdir(parent) else None
    )
    folder = Path(scratch.name, "reports") if out is None else Path(out).absolute()
    if not settings.get("changed_rows") and not any(map(_is_fingerprint, sides)):
        settings["changed_rows"] = Path(scratch.name, "changed.parquet")
    changed = Path(settings["changed_rows"]).absolute() if settings.get("changed_rows") else None
    output = output or {"output_dir": os.fspath(folder), "only_differences": True}
    return Result(_compare(sides, own_options, key, name, output, settings), folder, changed, scratch)


def assert_equal(
    source: object,
    target: object,
    key: Names = (),
    *,
    tables: bool | Sequence[str] = False,
    source_options: Options | None = None,
    target_options: Options | None = None,
    **settings: Unpack[CompareSettings],
) -> None:
    """Raises `AssertionError` with the summary unless the tables pass `compare`."""
    __tracebackhide__ = True
    report = _compare((source, target), (source_options, target_options), key, None, None, settings, is_set=tables)
    result = _job_result(report) if tables else Result(report, None)
    if not result.passed:
        raise AssertionError(result.summary() + "".join(f"note: {note}\n" for note in result.notes))


def run_comparison_job(
    spark: Any,
    config: ComparisonJobConfig | Mapping[str, Any],
    *,
    memory: int | str | None = None,
    threads: int | None = None,
    temp_dir: FilePath | None = None,
) -> JobResult:
    """Runs a job on the executors of a Spark session or, if `spark` is None, on this machine.

    If a dataset cannot be compared, the others' reports are written and then `InputError` is raised.
    """
    limits = Limits.of(memory, threads, temp_dir)
    if spark is None:
        return _job_result(_native.run(to_json(config), [], limits))
    from rowdiff._spark.job import run_job

    return _job_result(run_job(spark, to_json(config), limits))


def run_comparison_job_from_dfs(
    spark: Any,
    job_name: str,
    source_df: object,
    target_df: object,
    params: DatasetParams | Mapping[str, Any],
    output_config: OutputConfig | Mapping[str, Any],
    *,
    memory: int | str | None = None,
    threads: int | None = None,
    temp_dir: FilePath | None = None,
) -> JobResult:
    """Compares two DataFrames as a job: Spark's in their own session, and any others on this machine."""
    job, limits = job_of(job_name, [params], output_config), Limits.of(memory, threads, temp_dir)
    options = {} if spark is None else session_zone(spark)
    return _job_result(_run(job, (source_df, target_df), [options, options], limits, lone=False))


def _compare(
    tables: tuple[object, object],
    own_options: tuple[Options | None, Options | None],
    key: Names,
    name: str | None,
    output: Mapping[str, object] | None,
    settings: CompareSettings,
    *,
    is_set: bool | Sequence[str] = False,
) -> str:
    rules, options, limits = split(settings, CompareSettings)
    output = {**(output or {}), **{field: rules.pop(field) for field in RENDERINGS if field in rules}} or None
    each_side = [with_defaults(own or {}, options) for own in own_options]
    name = name or _stem(tables[0], each_side[0]) or "dataset"
    params = {"dataset_name": name, "primary_keys": names(key), "tables": is_set, **rules}
    return _run(job_of("lone", [params], output), tables, each_side, limits, lone=True)


def _is_fingerprint(table: object) -> bool:
    return isinstance(table, str | os.PathLike) and os.fspath(table).split("?")[0].lower().endswith(".rowdiff")


def _stem(table: object, options: Json) -> str | None:
    if not isinstance(table, str | os.PathLike):
        return None
    # A URL or a connection string may hold a password.
    is_address = ":/" in os.fspath(table) or any(name.lower() in ("dbtable", "query", "driver") for name in options)
    return _native.stem(source_of(table, options, "source")) if is_address else Path(table).stem


def _run(job: Json, tables: tuple[Any, Any], options: list[Json], limits: Limits, *, lone: bool) -> str:
    if all(map(is_on_spark, tables)):
        from rowdiff._spark.job import run_frames

        return run_frames(tables, options, to_json(job), limits, lone=lone)
    if tables[0] is tables[1] and is_a(tables[0], "pyarrow", "RecordBatchReader"):
        raise UsageError("one stream cannot be both the source and the target")
    inputs = [source_of(*side) for side in zip(tables, options, SIDES, strict=True)]
    if tables[0] is tables[1] and inputs[0].path is None:
        inputs[0] = inputs[0]._replace(exceptions=[*inputs[0].exceptions, SAME_TABLE])
    # A frame is known to be empty. A stream that gives no row may have been read before.
    if all(source.path is None for source in inputs) and all(
        isinstance(own, Sized) and len(own) == 0 for own in tables
    ):
        job = json.loads(to_json(job))
        params = job["dataset_configs"][0]["params"]
        params["min_rows"] = params.get("min_rows") or 0
    return _native.run(to_json(job), [inputs], limits, lone=lone, with_rows=lone)


def _job_result(report: str) -> JobResult:
    datasets = json.loads(report)["datasets"]
    if errors := [f"{dataset['dataset_name']}: {dataset['error']}" for dataset in datasets if "error" in dataset]:
        raise InputError("\n".join(errors))
    return JobResult(report)
