"""The `mirrorflow` command."""

import signal
import sys

from ._load import engine


def main() -> int:
    # Python's own handler would wait for the engine to return.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return engine.command_line(["mirrorflow", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
