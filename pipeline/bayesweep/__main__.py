"""Runs the command line, for `python -m bayesweep`."""

from bayesweep.cli import main

if __name__ == "__main__":
    main()
