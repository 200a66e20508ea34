"""Generated from the declarations of the options; CONTRIBUTING.md says how."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rowdiff._types import Amounts, FilePath, Names, Reading, Switch


class CompareSettings(Reading, total=False):
    select: Names
    drop: Names
    rename: Mapping[str, Any]
    by_position: bool
    types: Mapping[str, str]
    tolerance: Amounts
    rel_tolerance: Amounts
    time_tolerance: Amounts
    trim: Switch
    ignore_case: Switch
    empty_is_null: Switch
    ignore_order: Switch
    mask: Switch
    source_where: Names
    target_where: Names
    where: Names
    ordered: Switch | Mapping[str, Switch]
    only_keys: FilePath
    recheck: int | str
    accept: FilePath
    allow_duplicates: bool
    max_different: int | str
    min_rows: int
    check_types: bool
    changed_rows: FilePath
    patch: FilePath
    show: int | str
    patch_options: Mapping[str, Any]
    checksums: bool
    secret_file: FilePath
    html: FilePath
    markdown: FilePath
    junit: FilePath


class FingerprintSettings(Reading, total=False):
    select: Names
    drop: Names
    rename: Mapping[str, Any]
    by_position: bool
    types: Mapping[str, str]
    trim: Switch
    ignore_case: Switch
    empty_is_null: Switch
    ignore_order: Switch
    where: Names


class CaptureSettings(Reading, total=False):
    select: Names
    drop: Names
    rename: Mapping[str, Any]
    types: Mapping[str, str]
    tolerance: Amounts
    rel_tolerance: Amounts
    time_tolerance: Amounts
    trim: Switch
    ignore_case: Switch
    empty_is_null: Switch
    ignore_order: Switch


@dataclass(kw_only=True)
class OwnParams:
    rename: Mapping[str, Any] | None = None
    by_position: bool = False
    types: Mapping[str, str] | None = None
    tolerance: Amounts | None = None
    rel_tolerance: Amounts | None = None
    time_tolerance: Amounts | None = None
    trim: Switch = False
    ignore_case: Switch = False
    empty_is_null: Switch = False
    ignore_order: Switch = False
    mask: Switch = False
    source_where: Names | None = None
    target_where: Names | None = None
    where: Names | None = None
    ordered: Switch | Mapping[str, Switch] | None = None
    only_keys: FilePath | None = None
    recheck: int | str | None = None
    accept: FilePath | None = None
    allow_duplicates: bool = False
    max_different: int | str | None = None
    min_rows: int | None = None
    check_types: bool = False
    changed_rows: FilePath | None = None
    patch: FilePath | None = None
    show: int | str | None = None
    patch_options: Mapping[str, Any] | None = None
    checksums: bool = False
    secret_file: FilePath | None = None


@dataclass(kw_only=True)
class Renderings:
    html: FilePath | None = None
    markdown: FilePath | None = None
    junit: FilePath | None = None


# The keywords whose fields have other names.
FIELDS = {
    "select": "select_cols",
    "drop": "drop_cols",
}
# The fields of `params` that Spark refuses, since they are not declared to work there.
NOT_ON_SPARK = [
    "by_position",
    "source_where",
    "target_where",
    "where",
    "ordered",
    "only_keys",
    "recheck",
    "accept",
    "check_types",
    "changed_rows",
    "patch",
    "show",
    "patch_options",
    "checksums",
    "secret_file",
]
