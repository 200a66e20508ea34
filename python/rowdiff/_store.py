"""Change capture: loads a store, reads it and mends it."""

from __future__ import annotations

import datetime
import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, TypeVar, overload

from rowdiff import _native
from rowdiff._options import CaptureSettings
from rowdiff._settings import Json, Limits, names, split, to_json
from rowdiff._sources import option_pairs, source_of
from rowdiff._types import FilePath, Names, Resources

if TYPE_CHECKING:
    from _typeshed import DataclassInstance
    from typing_extensions import Unpack

Date = datetime.date | str
Record = TypeVar("Record", bound="DataclassInstance")


@dataclass(frozen=True)
class Load:
    """One load's counts, against the snapshot that it found."""

    date: str
    inserted: int
    updated: int
    deleted: int
    unchanged: int
    notes: list[str]


@dataclass(frozen=True)
class LoggedLoad(Load):
    """All the loads of one date, with their net change. `input` and `loaded_at` are the last one's."""

    partial: bool
    input: str
    loaded_at: str


@dataclass(frozen=True)
class Mending:
    """An undo, a backfill, a retirement or an erasure."""

    action: str
    detail: str
    mended_at: str
    notes: list[str]


@dataclass(frozen=True)
class Log:
    """What has happened to a store, oldest first."""

    loads: list[LoggedLoad]
    mendings: list[Mending]


@dataclass(frozen=True)
class Version:
    """A row as one date left it. `operation` is I, U or D."""

    date: str
    operation: str
    row: dict[str, Any]


@dataclass(frozen=True)
class Verification:
    """What is wrong with a store. It is true if nothing is."""

    problems: list[str]

    @property
    def passed(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.passed


def capture(
    store: FilePath,
    incoming: object,
    key: Names = (),
    *,
    ignore: Names | None = None,
    date: Date | None = None,
    partial: bool = False,
    backfill: bool = False,
    retire: Names = (),
    max_deleted: float = 50,
    max_updated: float = 100,
    dry_run: bool = False,
    reset_rules: bool = False,
    operation_column: str | None = None,
    date_column: str | None = None,
    **settings: Unpack[CaptureSettings],
) -> Load:
    """Loads an export into a store's snapshot and history tables. `max_deleted` and `max_updated` are percentages."""
    rules, options, limits = split(settings, CaptureSettings)
    request = {
        "key": names(key),
        "ignore": None if ignore is None else names(ignore),
        "date": _text(date),
        "partial": partial,
        "backfill": backfill,
        "retire": names(retire),
        "max_deleted": max_deleted,
        "max_updated": max_updated,
        "dry_run": dry_run,
        "reset_rules": reset_rules,
        "operation_column": operation_column,
        "date_column": date_column,
        "rules": rules,
    }
    load = _native.capture(store, source_of(incoming, options, "incoming"), to_json(request), limits)
    return _record(Load, json.loads(load))


@overload
def log(store: FilePath, row: None = None, **resources: Unpack[Resources]) -> Log: ...


@overload
def log(store: FilePath, row: Mapping[str, object], **resources: Unpack[Resources]) -> list[Version]: ...


def log(
    store: FilePath, row: Mapping[str, object] | None = None, **resources: Unpack[Resources]
) -> Log | list[Version]:
    """A store's loads and mendings or, given each key column's value as `row`, that key's versions."""
    if row is not None:
        return [_record(Version, version) for version in _ask(store, "versions", resources, row=_key(row))]
    found = _ask(store, "log", resources)
    loads = [_record(LoggedLoad, load) for load in found["loads"]]
    return Log(loads, [_record(Mending, mending) for mending in found["mendings"]])


def export(
    store: FilePath,
    out: FilePath,
    *,
    as_of: Date | None = None,
    scd2: bool = False,
    out_options: Mapping[str, Any] | None = None,
    dry_run: bool = False,
    **resources: Unpack[Resources],
) -> None:
    """Writes the rows of a date to a file or, with `scd2`, each version of each key up to that date."""
    options = option_pairs(out_options or {})
    _ask(store, "export", resources, dry_run, out=out, as_of=_text(as_of), scd2=scd2, options=options)


def verify(store: FilePath, **resources: Unpack[Resources]) -> Verification:
    """Checks that a store's files are whole, and that its history replays to its snapshot."""
    return Verification(_ask(store, "verify", resources))


def undo(store: FilePath, to: Date | None = None, *, dry_run: bool = False, **resources: Unpack[Resources]) -> Mending:
    """Takes back every date after `to`, or else the latest."""
    return _record(Mending, _ask(store, "undo", resources, dry_run, to=_text(to)))


def forget(
    store: FilePath, row: Mapping[str, object], *, dry_run: bool = False, **resources: Unpack[Resources]
) -> Mending:
    """Removes every version of a key from every file. `row` has each key column's value."""
    return _record(Mending, _ask(store, "forget", resources, dry_run, row=_key(row)))


def _ask(store: FilePath, command: str, resources: Resources, dry_run: bool = False, **request: object) -> Any:
    if unknown := resources.keys() - Resources.__annotations__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    limits = Limits.of(resources.get("memory"), resources.get("threads"), resources.get("temp_dir"))
    return json.loads(_native.store(store, to_json({"command": command, **request}), limits, dry_run=dry_run))


def _record(kind: type[Record], values: Json) -> Record:
    return kind(*(values[field.name] for field in fields(kind)))


def _text(date: Date | None) -> str | None:
    return None if date is None else str(date)


def _key(row: Mapping[str, object]) -> list[tuple[str, str]]:
    """Each value as `--row` takes it."""
    return [
        (name, "" if value is None else f"\\x{value.hex()}" if isinstance(value, bytes) else str(value))
        for name, value in row.items()
    ]
