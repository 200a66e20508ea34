"""Arguments, as the JSON that a job file would hold."""

import dataclasses
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from decimal import Decimal
from numbers import Integral, Number
from typing import Any, NamedTuple, TypedDict

from rowdiff._errors import UsageError

Json = dict[str, Any]
FilePath = str | os.PathLike[str]
Names = str | Sequence[str]
Switch = bool | Names
Amounts = float | Decimal | str | Mapping[str, float | Decimal | str]
Durations = timedelta | str | Mapping[str, timedelta | str]

SIDES = ("source", "target")
# The files that are made from a result alone. In a job they are fields of `output_config`.
RENDERINGS = ("html", "markdown", "junit")


class Settings(TypedDict, total=False):
    """The rules and the resources that `compare`, `assert_equal` and `capture` take by keyword."""

    select: Names
    drop: Names
    rename: Mapping[str, str]
    types: Mapping[str, str]
    tolerance: Amounts
    rel_tolerance: Amounts
    time_tolerance: Durations
    trim: Switch
    ignore_case: Switch
    empty_is_null: Switch
    ignore_order: Switch
    mask: Switch
    allow_duplicates: bool
    by_position: bool
    options: Mapping[str, Any]
    memory: int | str
    threads: int
    temp_dir: FilePath


class CompareSettings(Settings, total=False):
    """The further keywords of `compare` and `assert_equal`."""

    where: str
    source_where: str
    target_where: str
    max_different: int | str
    min_rows: int
    check_types: bool
    checksums: bool
    secret_file: FilePath
    changed_rows: FilePath
    patch: FilePath
    patch_options: Mapping[str, Any]
    html: FilePath
    markdown: FilePath
    junit: FilePath


class Limits(NamedTuple):
    memory: str | None = None
    threads: int | None = None
    temp_dir: FilePath | None = None

    @classmethod
    def of(cls, memory: int | str | None, threads: int | None, temp_dir: FilePath | None) -> "Limits":
        return cls(None if memory is None else str(memory), None if threads is None else max(threads, 0), temp_dir)


def split(settings: Settings, known: type = Settings) -> tuple[Json, Mapping[str, Any], Limits]:
    """The rules as a job's `params`, the reading options, and the limits."""
    if unknown := settings.keys() - known.__annotations__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    rules: Json = dict(settings)
    for name in ("select", "drop"):
        if rules.get(name) is not None:
            rules[f"{name}_cols"] = names(rules.pop(name))
    options = rules.pop("options", None) or {}
    limits = Limits.of(*(rules.pop(name, None) for name in Limits._fields))
    return {name: rule for name, rule in rules.items() if rule is not None}, options, limits


def names(columns: Names) -> list[str]:
    """pandas also names columns by numbers."""
    return [str(columns)] if isinstance(columns, str | int) else list(map(str, columns))


def to_json(value: object) -> str:
    return json.dumps(value, default=_plain)


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value):
        return vars(value)
    if isinstance(value, timedelta):
        return f"{value // timedelta(microseconds=1) * 1000 + getattr(value, 'nanoseconds', 0)}ns"
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Number | os.PathLike):
        return str(value)
    if isinstance(value, Iterable):
        return dict(value) if isinstance(value, Mapping) else list(value)
    raise UsageError(f"{value!r} is not a setting that a job can hold")


def job_of(name: str, params: Iterable[object], output: object = None) -> Json:
    """A job whose inputs are given apart from it."""
    unread = {f"{side}_config": {"path": side} for side in SIDES}
    datasets = [{"params": own, **unread} for own in params]
    return {"job_name": name, "dataset_configs": datasets, "output_config": output}
