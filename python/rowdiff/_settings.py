"""Arguments, as the JSON that a job file would hold."""

import dataclasses
import json
import os
from collections.abc import Iterable, Mapping
from datetime import timedelta
from numbers import Integral, Number
from typing import Any, NamedTuple

from rowdiff._errors import UsageError
from rowdiff._options import FIELDS, CompareSettings, Renderings
from rowdiff._types import FilePath, Names

Json = dict[str, Any]

SIDES = ("source", "target")
# The files that are made from a result alone. In a job they are fields of `output_config`.
RENDERINGS = tuple(Renderings.__annotations__)


class Limits(NamedTuple):
    memory: str | None = None
    threads: int | None = None
    temp_dir: FilePath | None = None

    @classmethod
    def of(cls, memory: int | str | None, threads: int | None, temp_dir: FilePath | None) -> "Limits":
        return cls(None if memory is None else str(memory), None if threads is None else max(threads, 0), temp_dir)


def split(settings: Mapping[str, object], known: type = CompareSettings) -> tuple[Json, Mapping[str, Any], Limits]:
    """The rules as a job's `params`, the reading options, and the limits."""
    if unknown := settings.keys() - known.__annotations__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    rules: Json = dict(settings)
    for name, field in FIELDS.items():
        if rules.get(name) is not None:
            rules[field] = names(rules.pop(name))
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
