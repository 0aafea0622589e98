"""Times Silero's voice-activity model in Gyre and in ONNX Runtime, in turns on one core. Usage: silero.py GYRE MODEL"""

import json
import os
import subprocess
import sys
import time
import timeit

import numpy as np
import onnxruntime

ROUNDS = 7


def time_gyre(gyre: str, model: str) -> tuple[float, float]:
    command = [gyre, "bench", model, "--shape", "input=1x576", "--value", "sr=16000", "--json"]
    figures = json.loads(subprocess.check_output(command))
    return figures["compiled_min_us"], figures["load_ms"] + figures["compile_ms"]


def time_onnxruntime(model: str) -> tuple[float, float]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    start = time.perf_counter()
    session = onnxruntime.InferenceSession(model, options)
    load = time.perf_counter() - start
    samples = np.random.default_rng(0).random((1, 576), np.float32)
    feeds = {"input": samples, "state": np.zeros((2, 1, 128), np.float32), "sr": np.array(16000)}
    call = min(timeit.repeat(lambda: session.run(None, feeds), number=2, repeat=200)) / 2
    return call * 1e6, load * 1e3


def main() -> None:
    gyre, model = sys.argv[1:]
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    ours, theirs = np.min([(time_gyre(gyre, model), time_onnxruntime(model)) for _ in range(ROUNDS)], axis=0)
    print(f"{f'best of {ROUNDS}':<24}{'Gyre':>8}{'ORT':>8}{'ratio':>8}")
    for name, a, b in zip(["call (us)", "load and compile (ms)"], ours, theirs, strict=True):
        print(f"{name:<24}{a:8.1f}{b:8.1f}{b / a:8.2f}")


if __name__ == "__main__":
    main()
