"""The types of the keywords."""

import os
from collections.abc import Mapping, Sequence
from datetime import timedelta
from decimal import Decimal
from typing import Any, TypedDict

FilePath = str | os.PathLike[str]
Names = str | Sequence[str]
Switch = bool | Names
Amount = float | Decimal | timedelta | str
Amounts = Amount | Mapping[str, Amount]


class Resources(TypedDict, total=False):
    memory: int | str | None
    threads: int | None
    temp_dir: FilePath | None


class Reading(Resources, total=False):
    """The keywords of every function that reads a table."""

    options: Mapping[str, Any]
