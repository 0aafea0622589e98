"""Prints as JSON the names of a Python suite's programs, or the times of one of them. compare.py starts it once for
each program, so that a first call finds nothing compiled."""

import argparse
import importlib
import json
import warnings
from pathlib import Path

MODULES = {"loops": "loops", "gradients": "gradients", "npbench": "npbench_kernels"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=MODULES)
    parser.add_argument("name", nargs="?")
    parser.add_argument("--npbench", type=Path, help="a checkout of spcl/npbench")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    suite = importlib.import_module(MODULES[args.suite])
    where = [args.npbench] if args.suite == "npbench" else []
    print(json.dumps(suite.contest(*where, args.name).run() if args.name else suite.names(*where)))


if __name__ == "__main__":
    main()
