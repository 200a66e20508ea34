"""The `rowdiff` command."""

import sys

from rowdiff._native import run_command


def main() -> int:
    return run_command(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
