"""The `rowdiff` command."""

import signal
import sys

from rowdiff._native import run_command


def main() -> int:
    # Python's own handler would add a traceback to the command's message.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return run_command(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
