"""Times Gyre beside its rivals, each program in one process, and prints a table for each suite.

Results are compared first. Then the systems take turns for some rounds. A figure is the median of the rounds' medians
for a C++ program, and the least time for a Python program. The lead is the fastest rival's time over Gyre's.

Two columns are no rivals. "tuned" is written in intrinsics for these exact shapes, without index checks or NaN
handling. "value" is Gyre's time for a loss without its gradient.
"""

import argparse
import importlib
import json
import os
import platform
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from common import RIVALS, YARDSTICKS, Row, Run, lead
from native import Gyre, prepare_tuned

ROUNDS, ROUND_SECONDS = 5, 0.08
SUITES = {
    "core": ["jax", "numba", "onnxruntime", "torch", "tuned"],
    "varied": ["jax", "numba"],
}
PYTHON_SUITES = {"loops": ["numba"], "gradients": ["jax", "value"], "npbench": ["numpy", "numba", "jax"]}
MIN_AGREEMENT = {"mandelbrot": 0.995}  # its border flips with the rounding of fused multiply-adds


def seconds(run: Run) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def one_round(run: Run) -> float:
    samples: list[float] = []
    end = time.perf_counter() + ROUND_SECONDS
    while len(samples) < 3 or time.perf_counter() < end:
        samples.append(seconds(run))
    return statistics.median(samples)


def measure(gyre: Gyre, libraries: Path, systems: list[str], name: str) -> Row:
    inputs = gyre.select(name)
    runs = {"gyre": gyre.prepare(name, inputs)}
    first = {"gyre": seconds(runs["gyre"])}
    ours = np.asarray(gyre)
    for system in systems:
        if system == "tuned":
            run = prepare_tuned(libraries, name, inputs, ours)
        else:
            run = importlib.import_module("with_" + system).prepare(name, inputs)
        if run is None:
            continue
        runs[system], first[system] = run, seconds(run)
        theirs = np.asarray(run())
        agreement = np.isclose(ours, theirs, rtol=1e-3, atol=1e-3).mean() if theirs.shape == ours.shape else 0
        if agreement < MIN_AGREEMENT.get(name, 1):
            sys.exit(f"{name}: Gyre and {system} agree on only {agreement:.3%} of the elements")
    rounds = [{system: one_round(run) for system, run in runs.items()} for _ in range(ROUNDS)]
    steady = {system: statistics.median(r[system] for r in rounds) for system in runs}
    return {s: {"us": steady[s] * 1e6, "compile_ms": max(first[s] - steady[s], 0) * 1e3} for s in runs}


def ask_python(args: argparse.Namespace, *words: str) -> Any:
    """What python/run.py says, under the interpreter that the package was built for."""
    command = [
        args.python,
        Path(__file__).parent / "python/run.py",
        *words,
        *["--npbench", args.npbench] * bool(args.npbench),
    ]
    done = subprocess.run(command, stdout=subprocess.PIPE, env={**os.environ, "PYTHONPATH": str(args.build / "python")})
    if done.returncode != 0:
        sys.exit(f"{' '.join(words)}: failed")
    return json.loads(done.stdout.splitlines()[-1])


def measure_python(args: argparse.Namespace, suite: str, systems: list[str], name: str) -> Row:
    return {system: row for system, row in ask_python(args, suite, name).items() if system in [*systems, "gyre"]}


def compare_suite(suite: str, names: list[str], systems: list[str], row_of: Callable[[str], Row]) -> dict[str, Row]:
    columns = [*systems, "gyre"]
    print(f"\n{suite + ' (us)':25}", *(f"{s:>11}" for s in columns), "   lead", " compile ms")
    table = {}
    for name in names:
        row = table[name] = row_of(name)
        times = (f"{row[s]['us']:11.1f}" if s in row else " " * 11 for s in columns)
        has_rival = any(rival in row for rival in RIVALS)
        compile_ms = f"{row['gyre']['compile_ms']:11.1f}"
        print(f"{name:25}", *times, f"{lead(row):6.2f}x" if has_rival else " " * 7, compile_ms, flush=True)
    if leads := [lead(row) for row in table.values() if any(rival in row for rival in RIVALS)]:
        print(f"geometric mean lead: {statistics.geometric_mean(leads):.2f}x")
    for system in ("jax", "numba", "gyre"):
        if any(system in row for row in table.values()):
            extra = statistics.median(row[system]["compile_ms"] for row in table.values() if system in row)
            print(f"median extra time of a first call, {system}: {extra:.1f} ms")
    return table


def pin_to_cores(count: int) -> None:
    """Starts again if need be, since libraries size their thread pools as they load."""
    allowed = sorted(os.sched_getaffinity(0))
    if len(allowed) > count:
        os.sched_setaffinity(0, allowed[:count])
        os.execv(sys.executable, sys.orig_argv)


def cpu_name() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return model[1] if model else platform.machine()


def main() -> None:
    suites, systems = SUITES | PYTHON_SUITES, [*RIVALS, *YARDSTICKS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"suites of {list(suites)}, C++ programs, or SUITE/NAME for Python's")
    parser.add_argument("--npbench", type=Path, metavar="CHECKOUT", help="of spcl/npbench, which that suite needs")
    parser.add_argument("--systems", default=",".join(systems), help="default: %(default)s")
    parser.add_argument("--cores", type=int, default=1, help="default: 1")
    parser.add_argument("--json", type=Path, help="also write the figures here, for chart.py")
    parser.add_argument("--build", type=Path, required=True, help="Gyre's build folder")
    parser.add_argument("--python", type=Path, required=True, help="the interpreter of that build, with Numba and JAX")
    args = parser.parse_args()
    asked = args.names or [suite for suite in suites if suite != "npbench" or args.npbench]
    if args.cores < 1:
        parser.error("--cores must be at least 1")
    if unknown := set(args.systems.split(",")) - {*systems, "gyre"}:
        parser.error(f"unknown systems: {', '.join(unknown)}")
    in_python = PYTHON_SUITES.keys() & {name.split("/")[0] for name in asked}
    if "npbench" in in_python and not (args.npbench and (args.npbench / "bench_info").is_dir()):
        parser.error("--npbench must name a checkout of spcl/npbench")
    pin_to_cores(args.cores)

    libraries = (args.build / "bench/compare").resolve()
    gyre = Gyre(libraries)
    suite_of = {name: suite for name, suite in gyre.suite_of.items() if suite in SUITES}
    suite_of |= {f"{suite}/{name}": suite for suite in in_python for name in ask_python(args, suite)}
    if unknown := set(asked) - {*suites, *suite_of}:
        parser.error(f"unknown: {', '.join(unknown)}. The programs are {', '.join(suite_of)}")

    tables = {}
    for suite, its_systems in suites.items():
        names = [name.split("/")[-1] for name, its in suite_of.items() if its == suite and {name, suite} & set(asked)]
        chosen = [system for system in its_systems if system in args.systems.split(",")]
        row_of = (
            partial(measure, gyre, libraries, chosen)
            if suite in SUITES
            else partial(measure_python, args, suite, chosen)
        )
        if names:
            tables[suite] = compare_suite(suite, names, chosen, row_of)
    if args.json:
        figures = {"cpu": cpu_name(), "cores": len(os.sched_getaffinity(0)), "suites": tables}
        args.json.write_text(json.dumps(figures, indent=1) + "\n")


if __name__ == "__main__":
    main()
