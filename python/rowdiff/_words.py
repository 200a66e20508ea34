"""The engine's messages speak of flags. Here they get Python's keywords."""

import json
import re
import shlex
from typing import Any

from rowdiff._options import CompareSettings

# The keywords whose flags have other names.
RENAMED = {"type": "types", "option": "options", "source_option": "source_options", "target_option": "target_options"}
KEYWORDS = {*CompareSettings.__annotations__, *RENAMED.values(), "key", "tables", "out", "date", "partial", "ignore"}
KEYWORDS |= {"backfill", "retire", "max_deleted", "max_updated", "reset_rules", "like", "cells", "expect", "as_of"}
SWITCHES = {"allow_duplicates", "backfill", "by_position", "cells", "check_types", "partial", "reset_rules"}
# What is in quotes is the user's own text.
FLAG = re.compile(r"(?<!\w)'(?:[^'\\\n]|\\.)*'|(?<![\w-])--([a-z][a-z-]*)=?")
PHRASES = {
    "--show 20 or --html FILE": 'show=20 or html="FILE"',
    "--show all": 'show="all"',
    "--json lists": "to_dict() lists",
    "--suggest FILE writes a job": "The command's --suggest writes a job",
}
WITH_VALUE = re.compile(
    r"--(key|memory|min-rows|max-[a-z]+) (\d(?:\.?[\w%])*|[^\s;]+(?= to always use it| or --key|$))", re.M
)


def _keyword(flag: str) -> str:
    name = flag.replace("-", "_")
    return RENAMED.get(name, name)


def in_keywords(text: str) -> str:
    def with_value(found: re.Match[str]) -> str:
        names = found[2].strip("'").split(",")
        number = found[2].rstrip("%") if found[1] in ("max-deleted", "max-updated") else found[2]
        value = number if number.isdigit() else json.dumps(names[0] if len(names) == 1 else names)
        return f"{_keyword(found[1])}={value}"

    def bare(found: re.Match[str]) -> str:
        keyword = _keyword(found[1] or "")
        return keyword + ("=True" if keyword in SWITCHES else "=") if keyword in KEYWORDS else found[0]

    for phrase, own in PHRASES.items():
        text = text.replace(phrase, own)
    text = WITH_VALUE.sub(with_value, text)
    return FLAG.sub(bare, text)


def as_arguments(flags: list[str]) -> list[str]:
    """Suggested flags as they are typed in a call, with each keyword once."""
    arguments: dict[str, Any] = {}
    for flag in flags:
        name, value = re.split("[= ]", flag[2:] + " ", maxsplit=1)
        keyword, value = _keyword(name), "".join(shlex.split(value))
        if keyword in ("trim", "ignore_case", "empty_is_null", "ignore_order"):
            arguments.setdefault(keyword, []).append(value[1:-1].replace('""', '"') if value[:1] == '"' else value)
        else:
            column, _, setting = value.partition("=") if keyword.endswith("options") else value.rpartition("=")
            arguments.setdefault(keyword, {})[column] = setting
    return [f"{keyword}={json.dumps(value, ensure_ascii=False)}," for keyword, value in arguments.items()]
