"""Times Gyre beside its rivals, in one process, and prints a table for each suite.

Results are compared first. Then the systems take turns for five rounds, and a figure is the median of the rounds'
medians. The lead is the fastest rival's time over Gyre's. The column "tuned" is no rival: it is written in intrinsics
for these exact shapes, without index checks or NaN handling, and shows what the hardware allows.
"""

import argparse
import importlib
import json
import os
import platform
import re
import statistics
import sys
import time
from pathlib import Path

import numpy as np
from common import RIVALS, Row, Run, lead
from native import Gyre, prepare_tuned

ROUNDS, ROUND_SECONDS = 5, 0.08
SUITES = {
    "core": ["jax", "numba", "onnxruntime", "torch", "tuned"],
    "varied": ["jax", "numba"],
    "kernels": ["numpy"],  # Gyre runs these eagerly
}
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


def measure(gyre: Gyre, libraries: Path, name: str, systems: list[str]) -> Row:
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


def compare_suite(gyre: Gyre, libraries: Path, suite: str, names: list[str], systems: list[str]) -> dict[str, Row]:
    columns, compiled = [*systems, "gyre"], suite != "kernels"
    print(f"\n{suite + ' (us)':19}", *(f"{s:>11}" for s in columns), "   lead", " compile ms" * compiled)
    table = {}
    for name in names:
        row = table[name] = measure(gyre, libraries, name, systems)
        times = (f"{row[s]['us']:11.1f}" if s in row else " " * 11 for s in columns)
        has_rival = any(rival in row for rival in RIVALS)
        compile_ms = f"{row['gyre']['compile_ms']:11.1f}" * compiled
        print(f"{name:19}", *times, f"{lead(row):6.2f}x" if has_rival else " " * 7, compile_ms, flush=True)
    if leads := [lead(row) for row in table.values() if any(rival in row for rival in RIVALS)]:
        print(f"geometric mean lead: {statistics.geometric_mean(leads):.2f}x")
    for system in ("jax", "numba", "gyre"):
        if compiled and system in columns:
            extra = statistics.median(row[system]["compile_ms"] for row in table.values())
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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(SUITES), help=f"workloads, or suites of {list(SUITES)}")
    parser.add_argument("--systems", default=",".join([*RIVALS, "tuned"]), help="default: %(default)s")
    parser.add_argument("--cores", type=int, default=1, help="default: 1")
    parser.add_argument("--json", type=Path, help="also write the figures here, for chart.py")
    parser.add_argument("--libraries", type=Path, required=True, help="the folder of libbridge.so")
    args = parser.parse_args()
    if args.cores < 1:
        parser.error("--cores must be at least 1")
    pin_to_cores(args.cores)

    gyre = Gyre(args.libraries.resolve())
    comparable = {name: suite for name, suite in gyre.suite_of.items() if suite in SUITES}
    if unknown := set(args.names) - {*SUITES, *comparable}:
        parser.error(f"unknown: {', '.join(unknown)}. The workloads are {', '.join(comparable)}")
    if unknown := set(args.systems.split(",")) - {*RIVALS, "tuned", "gyre"}:
        parser.error(f"unknown systems: {', '.join(unknown)}")

    tables = {}
    for suite, systems in SUITES.items():
        if names := [name for name, its in comparable.items() if its == suite and {name, suite} & set(args.names)]:
            chosen = [system for system in systems if system in args.systems.split(",")]
            tables[suite] = compare_suite(gyre, args.libraries.resolve(), suite, names, chosen)
    if args.json:
        figures = {"cpu": cpu_name(), "cores": len(os.sched_getaffinity(0)), "suites": tables}
        args.json.write_text(json.dumps(figures, indent=1) + "\n")


if __name__ == "__main__":
    main()
