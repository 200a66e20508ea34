"""What comparisons return."""

from __future__ import annotations

import html
import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING

from rowdiff import _native
from rowdiff._errors import UsageError
from rowdiff._settings import Json
from rowdiff._words import as_arguments, in_keywords

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class Cause:
    """The cells of one column that differ for one reason."""

    column: str
    kind: str
    count: int
    detail: str | None
    where: dict[str, str | None] | None
    where_range: dict[str, str] | None = None
    by_side: dict[str, int] | None = None


class DatasetResult:
    """The verdict and the counts for one pair of tables, named as in `--json`. It is true if they passed."""

    def __init__(self, dataset: Json) -> None:
        self.dataset_name: str = dataset["dataset_name"]
        self.test_status: str = dataset["test_status"]
        self.passed: bool = self.test_status == "PASSED"
        self.within_limit: bool = dataset["within_limit"]
        self.sides: dict[str, Json] = dataset["sides"]
        self.count: dict[str, int] = dataset["count"]
        self.matched_count: int = dataset["matched_count"]
        self.changed_count: int = dataset["changed_count"]
        self.duplicate_count: dict[str, int] = dataset["duplicate_count"]
        self.duplicated_keys: dict[str, list[list[str | None]]] = dataset["duplicated_keys"]
        self.malformed_rows: dict[str, int] = dataset["malformed_rows"]
        self.missing_rows: dict[str, int] = dataset["missing_rows"]
        self.out_of_order: int | None = dataset["out_of_order"]
        self.accepted: dict[str, int] | None = dataset["accepted"]
        self.found_key: Json | None = dataset["found_key"]
        self.changed_keys: list[list[str | None]] = dataset.get("changed_keys", [])
        # A count is None if a side is a fingerprint without cells.
        self.columns: dict[str, int] = {column["name"]: column["unmatched_rows_count"] for column in dataset["columns"]}
        self.columns_only_in: dict[str, list[str]] = dataset["columns_only_in"]
        self.type_changes: list[dict[str, str]] = dataset["type_changes"]
        self.causes = [
            Cause(column["name"], *(cause.get(field.name) for field in fields(Cause)[1:]))
            for column in dataset["columns"]
            for cause in column["causes"]
        ]
        self.exceptions: list[Json] = dataset["exceptions"]
        self.notes = [in_keywords(note) for note in dataset["notes"]]

    def __bool__(self) -> bool:
        return self.passed


class _Rendered:
    _report: str

    def to_dict(self) -> Json:
        """All that `--json` prints."""
        report = dict(json.loads(self._report))
        for dataset in report["datasets"]:
            for own in ("listing", "by_found_key"):
                dataset.pop(own, None)
        return report

    def summary(self) -> str:
        """The one-screen summary, and the rows that `show` asked for."""
        report = json.loads(self._report)
        for dataset in report["datasets"]:
            shown = dataset.get("by_found_key") or dataset
            shown["suggested_flags"] = as_arguments(shown["suggested_flags"])
        rows = _native.rows(self._report).replace("; --show all prints", '; show="all" prints')
        return in_keywords(_native.summary(json.dumps(report))) + rows

    def html(self) -> str:
        """One self-contained web page."""
        return _native.html(self._report)

    def markdown(self) -> str:
        """The summary as Markdown that fits a GitHub comment."""
        return _native.markdown(self._report)

    def junit(self) -> str:
        """JUnit XML, with a test case for each table."""
        return _native.junit(self._report)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles out of the notebook.
        style = "width:100%;height:40rem;border:0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.html())}"></iframe>'


class JobResult(_Rendered):
    """The result of a job. It is true if every dataset passed, and no table is on one side only."""

    def __init__(self, report: str) -> None:
        self._report = report
        parsed = self.to_dict()
        self.test_status: str = parsed["test_status"]
        self.passed: bool = self.test_status == "PASSED"
        self.within_limit: bool = parsed["within_limit"]
        self.tables_only_in: dict[str, list[str]] = parsed["tables_only_in"]
        self.datasets = {dataset["dataset_name"]: DatasetResult(dataset) for dataset in parsed["datasets"]}
        self.exceptions: list[Json] = parsed["exceptions"]
        self.notes = [in_keywords(note) for note in parsed["notes"]]

    def __bool__(self) -> bool:
        return self.passed


class Result(_Rendered, DatasetResult):
    """The result of `compare`. The rows that differ wait on disk until they are asked for."""

    def __init__(
        self, report: str, folder: Path | None, changed: Path | None = None, keep_alive: object = None
    ) -> None:
        self._changed = changed
        self._report, self._folder, self._keep_alive = report, folder, keep_alive
        self._stamp = self._stamp_on_disk()
        super().__init__(self.to_dict()["datasets"][0])

    def changed_rows(self) -> pa.Table:
        """Both sides of every key that is not matched, as the keyword `changed_rows` writes them."""
        import pyarrow.parquet as pq

        if self._changed is None or self._changed.suffix != ".parquet":
            raise UsageError("the changed rows were not kept as Parquet; a fingerprint and Spark have none")
        return pq.ParquetFile(self._changed).read()

    def unmatched_rows(self, column: str) -> pa.Table:
        """The keys whose cells differ in a column, with both values."""
        folders = dict(zip(self.columns, _native.folder_names(list(self.columns)), strict=True))
        if column not in folders:
            raise UsageError(f"{column!r} is not one of the compared columns")
        return self._read(f"unmatched_rows/*/{folders[column].replace('[', '[[]')}")

    def only_in_source(self) -> pa.Table:
        """The source's rows that have no partner."""
        return self._read("only_in_source/*")

    def only_in_target(self) -> pa.Table:
        """The target's rows that have no partner."""
        return self._read("only_in_target/*")

    def differing_keys(self) -> pa.Table:
        """The row report of every key that is changed, duplicated or on one side only."""
        import pyarrow.compute as pc

        return self._read("row_lvl_test_report").filter(
            ~pc.field("all_rows_matched") | (pc.field("duplicate_count") > 0)
        )

    def _stamp_on_disk(self) -> list[tuple[int, int]]:
        parts = self._folder.glob("overall_test_report/part-*") if self._folder else ()
        return [(status.st_ino, status.st_mtime_ns) for status in map(Path.stat, parts)]

    def _read(self, pattern: str) -> pa.Table:
        """A table that has no rows has no files, and so no columns."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        if self._folder is None:
            raise UsageError("Spark's rows stay on Spark; give compare out=, and read the reports from there")
        if self._stamp_on_disk() != self._stamp:
            raise UsageError(f"the reports in {self._folder} have been replaced or removed since this comparison")
        parts = [pq.ParquetFile(part).read() for part in sorted(self._folder.glob(f"{pattern}/part-*"))]
        return pa.concat_tables(parts) if parts else pa.table({})
