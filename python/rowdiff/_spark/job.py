"""The driver's part: it plans the job, merges the partitions' summaries, and sees no row."""

import base64
import functools
import json
import os
import re
import secrets
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark import StorageLevel
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from rowdiff import _native
from rowdiff._config import for_engine, outline
from rowdiff._errors import InputError, OutputError, UsageError
from rowdiff._options import NOT_ON_SPARK
from rowdiff._settings import RENDERINGS, SIDES, Json, Limits, job_of, to_json
from rowdiff._sources import SAME_TABLE, session_zone, with_defaults
from rowdiff._spark import fragments
from rowdiff._spark.inputs import read
from rowdiff._spark.reports import Reports
from rowdiff._spark.session import setting
from rowdiff._spark.sides import Side, prepared
from rowdiff._spark.tasks import ROUTED_SCHEMA, ROWS, SUMMARY, Work, report_files, schema_of

SPARK_ERRORS = (Py4JJavaError, PySparkException)
TASK_MEMORY = "512MiB"
# What to do in place of a field that is refused, where there is more to say than to run the job without a session.
INSTEAD = {
    "tables": "list the tables as datasets, as --suggest does, and take out this one",
    "by_position": "name the columns with the option columns",
    **dict.fromkeys(("where", "source_where", "target_where"), "compare DataFrames that Spark has filtered"),
}

Tables = dict[str, tuple[pa.Schema, list[DataFrame]]]
# Opens one side of one dataset.
Opener = Callable[[int, int], tuple[DataFrame, Side]]


def run_job(spark: SparkSession, config: str, limits: Limits) -> str:
    job, limits = json.loads(config), _task_limits(spark, limits)

    def open_side(dataset: int, side: int) -> tuple[DataFrame, Side]:
        configs = [job["dataset_configs"][dataset][f"{name}_config"] for name in SIDES]
        return _marked(read(spark, configs[side], limits), is_target_too=side == 0 and configs[0] == configs[1])

    # A parser that reads only some columns does not notice a row with too few or too many.
    with setting(spark, "spark.sql.csv.parser.columnPruning.enabled", "false"):
        return _run(spark, job, open_side, limits, lone=False)


def run_frames(frames: Sequence[DataFrame], options: Sequence[Json], config: str, limits: Limits, *, lone: bool) -> str:
    def open_side(_: int, side: int) -> tuple[DataFrame, Side]:
        opened = prepared(frames[side], with_defaults(options[side], session_zone(spark)))
        return _marked(opened, is_target_too=side == 0 and frames[0] is frames[1])

    spark = frames[0].sparkSession
    return _run(spark, json.loads(config), open_side, _task_limits(spark, limits), lone=lone)


def _marked(opened: tuple[DataFrame, Side], *, is_target_too: bool) -> tuple[DataFrame, Side]:
    frame, side = opened
    return frame, replace(side, exceptions=[*side.exceptions, SAME_TABLE]) if is_target_too else side


def _task_limits(spark: SparkSession, limits: Limits) -> Limits:
    if type(spark).__module__.startswith("pyspark.sql.connect"):
        raise UsageError("Spark Connect is not supported; use a classic session")
    cpus = int(spark.conf.get("spark.task.cpus", None) or 1)
    return limits._replace(memory=limits.memory or TASK_MEMORY, threads=limits.threads or cpus)


def _run(spark: SparkSession, job: Json, open_side: Opener, limits: Limits, *, lone: bool) -> str:
    mark = functools.partial(_native.write_error, for_engine(job), job.get("job_name") or "job")
    mark("the run has not ended")
    try:
        return _compare_all(spark, job, open_side, limits, lone=lone)
    except Exception as error:
        mark(_brief(error))
        raise


def _compare_all(spark: SparkSession, job: Json, open_side: Opener, limits: Limits, *, lone: bool) -> str:
    start, report = time.monotonic(), outline(job)
    params = [dataset["params"] for dataset in job["dataset_configs"]]
    subfolder = "" if lone else _native.folder_names([job["job_name"]])[0]
    output = job.get("output_config")
    wants_tables = output is not None and (output.get("output_dir") or not any(map(output.get, RENDERINGS)))
    reports = Reports(spark, job["output_config"], subfolder) if wants_tables else None

    datasets, opened, here = report["datasets"], {}, limits._replace(temp_dir=None)
    for index, own in enumerate(params):
        try:
            for field in filter(own.get, ["tables", *NOT_ON_SPARK]):
                instead = INSTEAD.get(field, "run this job without a session")
                raise InputError(f"{field} is not supported on Spark; {instead}")
            frames, sides = zip(*(open_side(index, side) for side in range(2)), strict=True)
            datasets[index] = _with_inputs_of(datasets[index], _for_empty_tables(own, sides, here, lone=lone))
        except (*SPARK_ERRORS, InputError) as error:
            datasets[index] = _failed(datasets[index], error)
        if "error" not in datasets[index]:
            opened[index] = frames, sides
    for frame in (frame for frames, _ in opened.values() for frame in frames):
        if reports:
            reports.check_outside(frame)

    salt = os.environ.get("ROWDIFF_MASK_SALT") or secrets.token_hex(32)
    sides = tuple(sides for _, sides in opened.values())
    work = Work(
        [params[index] for index in opened],
        sides,
        reports.engine_output if reports else None,
        limits,
        salt,
        _routes(spark),
    )
    work = replace(work, sides=[_only_what_is_read(work, place) for place in range(len(opened))])
    tables: Tables = {}
    cached = []
    try:
        for place, (index, (frames, _)) in enumerate(opened.items()):
            cached.append(_compared(work, place, frames).persist(StorageLevel.DISK_ONLY))
            try:
                summaries = _summaries(cached[-1])
            except SPARK_ERRORS as error:
                datasets[index] = _failed(datasets[index], error)
                continue
            parts = to_json([summary["dataset"] for summary in summaries])
            datasets[index] = json.loads(_native.merged(to_json(datasets[index]), parts))
            report["stats"]["spilled_bytes"] += sum(summary["stats"]["spilled_bytes"] for summary in summaries)
            schemas = {folder: schema for summary in summaries for folder, schema in summary["schemas"].items()}
            for folder, schema in schemas.items() if "error" not in datasets[index] else ():
                tables.setdefault(folder, (pa.ipc.read_schema(pa.py_buffer(base64.b64decode(schema))), []))[1].append(
                    cached[-1]
                )
        if lone and "error" in datasets[0]:
            raise InputError(datasets[0]["error"])
        report = json.loads(_native.concluded(to_json(report)))
        if reports:
            _write(spark, reports, work, to_json(report), tables)
    finally:
        for frame in cached:
            frame.unpersist()
    report["stats"] |= {"seconds": time.monotonic() - start, "phases": {}}
    result = to_json({name: value for name, value in report.items() if not (lone and name == "job_name")})
    _native.write_renderings(for_engine(job), result)
    return result


def _with_inputs_of(outlined: Json, dataset: Json) -> Json:
    """The engine sees only streams and the options on values, such as the session's zone. The job names the rest."""
    sides = {
        name: {**side, "options": {**side["options"], **dataset["sides"][name]["options"]}}
        for name, side in outlined["sides"].items()
    }
    return {**dataset, "inputs": outlined["inputs"], "sides": sides}


def _for_empty_tables(params: Json, sides: Sequence[Side], limits: Limits, *, lone: bool) -> Json:
    """The result that the partitions' results are added to. It also has the rows that Spark found malformed."""
    job = to_json(job_of("job", [params]))
    dataset: Json = json.loads(_native.run(job, [[side.source() for side in sides]], limits, lone=lone))["datasets"][0]
    if "error" not in dataset:
        router = _native.Router(job, [side.source() for side in sides], limits)
        for index, side in enumerate(sides):
            read_names = {side.schema.names[column] for column in router.columns(index)}
            for name, meaning in (column for column in side.misread if column[0] in read_names):
                raise InputError(
                    f"{SIDES[index]}: Spark reads the column {name!r} as bare storage, not as {meaning}; "
                    "drop it, or run this job without a session"
                )
    return {**dataset, "malformed_rows": {name: side.malformed_rows for name, side in zip(SIDES, sides, strict=True)}}


def _failed(dataset: Json, error: Exception) -> Json:
    return dict(json.loads(_native.failed(to_json(dataset), _brief(error))))


def _routes(spark: SparkSession) -> list[int]:
    """Partitions need not fit in memory, so Spark's default of 200 is taken only where the cluster may grow."""
    configured = spark.conf.get("spark.sql.shuffle.partitions", None) or ""
    may_grow = spark.conf.get("spark.dynamicAllocation.enabled", None) == "true"
    count = int(configured) if configured.isdigit() else 200 if may_grow else 2 * spark.sparkContext.defaultParallelism
    # Spark hashes the routes again. These hash apart, so no partition gets two.
    numbers = spark.range(0, 30 * count, 1, 1).selectExpr("id", f"pmod(hash(id), {count}) AS partition").collect()
    by_partition = {row.partition: row.id for row in numbers}
    return [by_partition.get(partition, 0) for partition in range(count)]


def _only_what_is_read(work: Work, dataset: int) -> list[Side]:
    router = work.router(dataset)
    return [side.keeping(router.columns(index)) for index, side in enumerate(work.sides[dataset])]


def _compared(work: Work, dataset: int, frames: Sequence[DataFrame]) -> DataFrame:
    def routed(side: int) -> DataFrame:
        columns = work.sides[dataset][side].select(frames[side])
        return columns.mapInArrow(functools.partial(work.route, dataset, side), ROUTED_SCHEMA)

    shuffled = routed(0).union(routed(1)).repartition(len(work.routes), "route")
    in_order = shuffled.sortWithinPartitions("side", "task", "position").select("side", "data")
    return in_order.mapInArrow(functools.partial(work.compare, dataset), fragments.FILES_SCHEMA)


def _summaries(compared: DataFrame) -> list[Json]:
    files: defaultdict[str, bytearray] = defaultdict(bytearray)
    for row in compared.where(compared.folder == SUMMARY).collect():
        files[row.file] += row.data
    return [json.loads(data) for data in files.values()]


def _write(spark: SparkSession, reports: Reports, work: Work, report: str, tables: Tables) -> None:
    """If no dataset could be compared, earlier reports are kept."""
    compared_any = bool(tables)
    with tempfile.TemporaryDirectory() as scratch:
        work.write_totals(report, scratch)
        for path, folder in report_files(Path(scratch)):
            if folder != ROWS or ROWS not in tables:
                rows = [
                    tuple(row.values())
                    for batch in fragments.of_file(path, folder, path.name)
                    for row in batch.to_pylist()
                ]
                frame = spark.createDataFrame(spark.sparkContext.parallelize(rows, 1), fragments.FILES_SCHEMA)
                tables[folder] = schema_of(path), [frame]
    try:
        reports.write(tables, work.limits, replace=compared_any)
    except (*SPARK_ERRORS, OSError) as error:
        raise OutputError(f"cannot write the reports: {_brief(error)}") from error


def _brief(error: Exception) -> str:
    """Spark's message without its stack traces, or ours if it is inside."""
    if ours := re.search(r"^rowdiff\._errors\.\w+: (.*)", str(error), re.MULTILINE):
        return ours[1]
    if "Unescaped quote character" in str(error):
        return 'a field has a quote that is not escaped; if quotes are doubled, set the option escape="'
    lines = [line for line in str(error).splitlines() if line.strip() and not line.startswith(("\t", "    "))]
    return " ".join(dict.fromkeys(lines))[:2000]
