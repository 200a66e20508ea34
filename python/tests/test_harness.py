"""The guide for harness authors, on real engines."""

import re
import runpy
from pathlib import Path

import pandas as pd
import pytest
from command import run

import rowdiff

GUIDE = (Path(__file__).parents[2] / "docs/harness.md").read_text()
COMMAND = re.search(r"rowdiff (compare golden answers .*)", GUIDE)[1]


def swapped(line):
    return ",".join(reversed(line.split(",")))


@pytest.mark.parametrize(
    ("query", "plant", "status"),
    [
        ("revenue", lambda rows: rows, 0),
        ("revenue", lambda rows: [repr(float(rows[0]) * (1 + 1e-12))], 0),
        ("best_shops", lambda rows: sorted(rows[::-1], key=lambda row: -int(row.split(",")[0])), 0),
        ("revenue", lambda rows: [repr(float(rows[0]) + 0.01)], 1),
        ("averages", lambda rows: rows[1:], 1),
        ("averages", lambda rows: rows + rows[:1], 1),
        ("best_shops", lambda rows: rows[::-1], 1),
        ("averages", lambda rows: list(map(swapped, rows)), 1),
    ],
    ids=["right", "noise", "ties", "value", "lost", "doubled", "order", "swapped"],
)
def test_one_command_checks_the_suite(lab, query, plant, status):
    runpy.run_path("fixtures/harness/answer.py", run_name="__main__")
    answer = Path(f"answers/{query}.csv")
    header, *rows = answer.read_text().splitlines()
    answer.write_text("\n".join([header, *plant(rows), ""]))
    assert run(COMMAND).returncode == status


def test_frames_take_the_same_keywords():
    expected = pd.DataFrame({"region": ["east", "west"], "sum(x)": [0.3, 1.0]})
    answer = pd.DataFrame({"r": ["east", "west"], "total": [0.1 + 0.2, 1.0]})
    exec(re.search(r"```python\n(.*)\n", GUIDE)[1], {"rowdiff": rowdiff, "expected": expected, "answer": answer})
    with pytest.raises(AssertionError, match="2 rows out of order"):
        rowdiff.assert_equal(expected, answer[::-1], by_position=True, rel_tolerance=1e-9, ordered=True)
