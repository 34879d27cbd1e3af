"""The fewfit command."""

import os
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "fewfit-command")
    os.execv(program, ["fewfit", *sys.argv[1:]])


if __name__ == "__main__":
    main()
