"""One dataset's result from its partitions' results. Each key is in one partition, so counts add up."""

from collections.abc import Sequence

from rowdiff._settings import SIDES, Json

MOST_EXAMPLES = 5
COUNTS_BY_SIDE = ("count", "duplicate_count", "conflicting_duplicate_count", "missing_rows")


def failed(outline: Json, error: str) -> Json:
    unknown = dict.fromkeys([*COUNTS_BY_SIDE, "matched_count", "changed_count"])
    return {**outline, **unknown, "test_status": "ERROR", "error": error, "columns": []}


def merged(outline: Json, parts: Sequence[Json]) -> Json:
    """`outline` is the result for empty tables. No rule is suggested, since none was tried on all the rows."""
    if errors := [part["error"] for part in parts if "error" in part]:
        return failed(outline, errors[0])
    parts = [outline, *parts]
    whole = {**outline, "test_status": "PASSED" if all(part["test_status"] == "PASSED" for part in parts) else "FAILED"}
    for field in ("matched_count", "changed_count"):
        whole[field] = sum(part[field] for part in parts)
    for field in COUNTS_BY_SIDE:
        whole[field] = {side: sum(part[field][side] for part in parts) for side in SIDES}
    whole["columns"] = [_column(shares) for shares in zip(*(part["columns"] for part in parts), strict=True)]
    whole["rows_only_in"] = {
        side: {"key_range": None, **_evidence([part["rows_only_in"][side] for part in parts])} for side in SIDES
    }
    largest = max(parts, key=lambda part: sum(part["count"].values()))
    whole["likely_renames"] = largest["likely_renames"]
    for field in ("notes", "hints"):
        fullest = max((part[field] for part in parts), key=len)
        whole[field] = outline[field] + [f"in one partition: {line}" for line in fullest if line not in outline[field]]
    return whole


def _column(shares: Sequence[Json]) -> Json:
    by_kind: dict[str, list[Json]] = {}
    for cause in sorted((cause for share in shares for cause in share["causes"]), key=lambda cause: -cause["count"]):
        by_kind.setdefault(cause["kind"], []).append(cause)
    causes = [
        {**same[0], "count": sum(cause["count"] for cause in same), **_evidence(same)} for same in by_kind.values()
    ]
    counts = {field: sum(share[field] for share in shares) for field in ("unmatched_rows_count", "tolerated_count")}
    return {**shares[0], **counts, "causes": sorted(causes, key=lambda cause: -cause["count"])}


def _evidence(shares: Sequence[Json]) -> Json:
    """A place holds if every partition that has such rows found it."""
    places = [share["where"] for share in shares if share["examples"]]
    examples = [example for share in shares for example in share["examples"]][:MOST_EXAMPLES]
    return {"where": places[0] if places and places.count(places[0]) == len(places) else None, "examples": examples}
