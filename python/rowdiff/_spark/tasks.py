"""What runs on the executors. A task has no effect but its output, so Spark may run it any number of times."""

import base64
import csv
import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from pyspark import TaskContext

from rowdiff import _native
from rowdiff._settings import Json, Limits, job_of, to_json
from rowdiff._sources import option_pairs
from rowdiff._spark import fragments
from rowdiff._spark.scratch import scratch_folder
from rowdiff._spark.sides import Side

ROUTED_SCHEMA = "route long, side int, task int, position long, data binary"
ROUTED_BYTES_AT_ONCE = 16 << 20
SUMMARY = "summary"
ROWS, COLUMNS, OVERALL = "row_lvl_test_report", "col_lvl_test_report", "overall_test_report"


@dataclass(frozen=True)
class Work:
    """One job, as every task knows it."""

    params: Sequence[Json]
    sides: Sequence[Sequence[Side]]
    # How the engine writes a partition's reports, or None if nobody wants them.
    output: Json | None
    limits: Limits
    salt: str
    # For each partition, a number that Spark's own hash sends there.
    routes: Sequence[int]

    def router(self, dataset: int) -> _native.Router:
        job = to_json(job_of("job", [self.params[dataset]]))
        return _native.Router(job, [side.source() for side in self.sides[dataset]], self.limits._replace(temp_dir=None))

    def route(self, dataset: int, side: int, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Turns rows into fragments of Arrow messages, each bound for one partition."""
        router, context, position = self.router(dataset), TaskContext.get(), 0
        assert context is not None
        for batch in _enlarged(self.sides[dataset][side].rows(batches)):
            partitions = pa.array(router.route(side, batch, len(self.routes)))
            order = pc.sort_indices(partitions)
            ordered, start = batch.take(order), 0
            for group in pc.value_counts(partitions.take(order)).to_pylist():
                data = fragments.cut(ordered.slice(start, group["counts"]).serialize())
                labels = [
                    (self.routes[group["values"]], pa.int64()),
                    (side, pa.int32()),
                    (context.partitionId(), pa.int32()),
                ]
                columns = [pa.repeat(pa.scalar(*label), len(data)) for label in labels]
                positions = pa.array(range(position, position + len(data)), pa.int64())
                yield pa.record_batch([*columns, positions, data], names=["route", "side", "task", "position", "data"])
                start, position = start + group["counts"], position + len(data)

    def compare(self, dataset: int, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Compares one partition, and yields its summary and its report files as fragments.

        The other datasets take part as empty tables, which gives the row report its columns for the whole job.
        """
        with scratch_folder(self.limits) as scratch:
            paths = [Path(scratch, f"{side}.arrows") for side in range(2)]
            with paths[0].open("wb") as source, paths[1].open("wb") as target:
                source.write(self.sides[dataset][0].schema.serialize())
                target.write(self.sides[dataset][1].schema.serialize())
                for side, data in fragments.pairs(batches, "side"):
                    (target if side else source).write(data)
            inputs = [[side.source() for side in sides] for sides in self.sides]
            inputs[dataset] = [side.source_at(path) for path, side in zip(paths, self.sides[dataset], strict=True)]
            job = job_of("job", self.params, self.output and {**self.output, "output_dir": scratch})
            report = json.loads(
                _native.run(to_json(job), inputs, self.limits._replace(temp_dir=scratch), salt=self.salt)
            )
            parts = {
                path: folder for path, folder in report_files(Path(scratch, "job")) if folder not in (OVERALL, COLUMNS)
            }
            schemas = {folder: base64.b64encode(schema_of(path).serialize()).decode() for path, folder in parts.items()}
            summary = Path(scratch, SUMMARY)
            summary.write_text(
                to_json({"dataset": report["datasets"][dataset], "stats": report["stats"], "schemas": schemas})
            )
            for path, folder in {summary: SUMMARY, **parts}.items():
                yield from fragments.of_file(path, folder, f"{Path(scratch).name}-{path.name}")

    def write_totals(self, report: str, folder: str) -> None:
        assert self.output is not None
        options = option_pairs(self.output["spark_options"])
        _native.write_totals(report, folder, self.output["output_file_format"], options, Limits())


def _enlarged(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Joins batches, so that each partition's share of one is not mostly metadata."""
    held, size = [], 0
    for batch in itertools.chain(batches, [None]):
        if batch is not None and len(batch):
            held.append(batch)
            size += batch.nbytes
        if held and (batch is None or size > ROUTED_BYTES_AT_ONCE):
            yield from pa.Table.from_batches(held).combine_chunks().to_batches()
            held, size = [], 0


def report_files(root: Path) -> Iterator[tuple[Path, str]]:
    """Each with its folder."""
    return ((path, path.parent.relative_to(root).as_posix()) for path in sorted(root.rglob("part-*")) if path.is_file())


def schema_of(path: Path) -> pa.Schema:
    if path.suffix == ".parquet":
        return pq.read_schema(path)
    # The engine has rendered and escaped the cells of a CSV report, so Spark gets them as text.
    with path.open(encoding="utf-8", newline="") as file:
        return pa.schema((name, pa.string()) for name in next(csv.reader(file)))


def _batches(path: Path) -> Iterator[pa.RecordBatch]:
    if path.suffix == ".parquet":
        with pq.ParquetFile(path) as file:
            yield from file.iter_batches(8192)
        return
    reading = pyarrow.csv.ReadOptions(use_threads=False, block_size=32 << 20)
    parsing = pyarrow.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False)
    converting = pyarrow.csv.ConvertOptions(
        column_types=schema_of(path), null_values=[""], strings_can_be_null=True, quoted_strings_can_be_null=False
    )
    with pyarrow.csv.open_csv(path, reading, parsing, converting) as reader:
        yield from reader


def unpack(schema: pa.Schema, limits: Limits, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The rows of report files, whose fragments come in order."""
    with scratch_folder(limits) as scratch:
        for name, parts in itertools.groupby(fragments.pairs(batches, "file"), lambda pair: pair[0]):
            path = Path(scratch, str(name))
            with path.open("wb") as file:
                file.writelines(data for _, data in parts)
            yield from (batch.cast(schema) for batch in _batches(path))
            path.unlink()
