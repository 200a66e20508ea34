"""Prints the README's chart as SVG, from the table that `scripts/bench` made for `docs/performance.md`."""

import re
from dataclasses import dataclass
from pathlib import Path

PAGE = Path(__file__).resolve().parents[1] / "docs/performance.md"
CHARTED = {
    "recent": "6M rows, the last 2% changed",
    "ordered": "6M rows, same order",
    "shuffled": "6M rows, shuffled",
    "csv": "6M rows, shuffled CSV",
    "large": "60M rows, shuffled",
}
PEERS = {"duckdb": "DuckDB", "polars": "Polars", "compara": "compara"}
FIGURES = r"([\d.]+) s, ([\d,]+) MiB"
WIDTH, TOP, BAR_HEIGHT, GROUP_HEIGHT, LONGEST_BAR = 760, 28, 13, 38, 170
TIME_LEFT, MEMORY_LEFT = 270, 520
OURS, THEIRS = "#0969da", "#afb8c1"


@dataclass(frozen=True)
class Result:
    runner: str
    seconds: float
    mebibytes: int


def results(workload: str, page: str) -> tuple[Result, Result]:
    row = re.search(rf"^\| `{workload}` \| {FIGURES} \|.*\| ([a-z]+)[-a-z]*: {FIGURES} \|", page, re.MULTILINE)
    if not row:
        raise SystemExit(f"{PAGE} has no race for {workload}")
    seconds, memory, peer, peer_seconds, peer_memory = (cell.replace(",", "") for cell in row.groups())
    return Result("rowdiff", float(seconds), int(memory)), Result(PEERS[peer], float(peer_seconds), int(peer_memory))


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{attributes}>{words}</text>'


def bar(x: int, y: int, share: float, colour: str, label: str) -> str:
    length = share * LONGEST_BAR
    shape = f'<rect x="{x}" y="{y}" width="{length:.0f}" height="{BAR_HEIGHT}" fill="{colour}"/>'
    return shape + text(x + length + 5, y + BAR_HEIGHT - 2, label)


def chart(page: str) -> str:
    races = {title: results(workload, page) for workload, title in CHARTED.items()}
    most_memory = max(result.mebibytes for race in races.values() for result in race)
    height, bold = TOP + GROUP_HEIGHT * len(races), ' font-weight="bold"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" font-family="sans-serif"'
        ' font-size="12" fill="#1f2328">',
        f'<rect width="{WIDTH}" height="{height}" rx="6" fill="#fff"/>',
        text(TIME_LEFT, 18, "Time, against the closest peer", bold) + text(MEMORY_LEFT, 18, "Peak memory", bold),
    ]
    for index, (title, race) in enumerate(races.items()):
        top, slowest = TOP + index * GROUP_HEIGHT, max(result.seconds for result in race)
        lines.append(text(10, top + BAR_HEIGHT + 5, title, bold))
        for result, y, colour in zip(race, [top, top + BAR_HEIGHT + 2], [OURS, THEIRS], strict=True):
            lines += [
                text(TIME_LEFT - 6, y + BAR_HEIGHT - 2, result.runner, ' text-anchor="end"'),
                bar(TIME_LEFT, y, result.seconds / slowest, colour, f"{result.seconds:.1f} s"),
                bar(MEMORY_LEFT, y, result.mebibytes / most_memory, colour, f"{result.mebibytes:,} MiB"),
            ]
    return "\n".join([*lines, "</svg>"])


if __name__ == "__main__":
    print(chart(PAGE.read_text("utf-8")))
