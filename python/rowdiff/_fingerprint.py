"""Fingerprints: a hash of a table's rows, and a file that stands in for the table."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from rowdiff import _native
from rowdiff._options import FingerprintSettings
from rowdiff._settings import Json, names, split, to_json
from rowdiff._sources import source_of
from rowdiff._types import FilePath, Names

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class Fingerprint:
    """What a table's rows come to. Its `str` is the hex."""

    fingerprint: str
    rows: int
    notes: list[str] = field(default_factory=list, compare=False)
    exceptions: list[Json] = field(default_factory=list, compare=False)

    def __str__(self) -> str:
        return self.fingerprint


def fingerprint(
    table: object,
    key: Names = (),
    *,
    out: FilePath | None = None,
    like: FilePath | None = None,
    cells: bool = False,
    expect: str | None = None,
    secret_file: FilePath | None = None,
    **settings: Unpack[FingerprintSettings],
) -> Fingerprint:
    """Hashes a table's rows. `out` is a `.rowdiff` file that `compare` takes in place of the table.

    Raises `AssertionError` if the fingerprint is not the one to `expect`.
    """
    __tracebackhide__ = True
    rules, options, limits = split(settings, FingerprintSettings)
    request = {"key": names(key), "out": out, "like": like, "cells": cells, "secret_file": secret_file, "rules": rules}
    found = Fingerprint(**json.loads(_native.fingerprint(source_of(table, options, "table"), to_json(request), limits)))
    if expect is not None and found.fingerprint != str(expect).strip().lower():
        raise AssertionError(
            f"the fingerprint is {found}, not {expect}" + "".join(f"\nnote: {own}" for own in found.notes)
        )
    return found
