"""Checks and times whole models in Gyre and in ONNX Runtime, on one core.

Usage: models.py RUN_MODEL [MODEL...], where RUN_MODEL is the program built from run_model.cc. A MODEL is one of the
names below, or FILE.onnx[,INPUT=1x576][,INPUT=16000]..., where a shape has an x and a bare number fills its input.
Pretrained models come from Hugging Face, into its usual cache.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from subprocess import PIPE
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

Arrays = list[NDArray[Any]]
Case = tuple[Any, Arrays, int]  # a model, its inputs, and the number of steps in a run
ROUNDS, ROUND_MS = 5, 100


def decoder(name: str, tokens: int, looped: bool = True) -> Case:
    import decoders  # PyTorch is slow to import

    step = getattr(decoders, name)()
    return (*decoders.in_loop(step, tokens), 1) if looped else (*step, tokens)


def forest() -> Case:
    from skl2onnx import to_onnx
    from sklearn.datasets import make_classification
    from sklearn.ensemble import RandomForestClassifier

    x, y = make_classification(7000, 20, n_informative=10, n_classes=3, random_state=0)
    x = x.astype(np.float32)
    trees = RandomForestClassifier(100, random_state=0).fit(x[:2000], y[:2000])
    return to_onnx(trees, x[:1], options={"zipmap": False}), [x[2000:]], 1


def downloaded(repository: str, path: str) -> Any:
    from huggingface_hub import hf_hub_download

    return onnx.load(hf_hub_download(repository, path))


def minilm() -> Case:
    words = np.random.default_rng(0).integers(1000, 30000, (1, 128))
    return downloaded("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), [words, words * 0 + 1, words * 0], 1


def piper() -> Case:
    phonemes = np.random.default_rng(0).integers(1, 100, (1, 40))
    without_noise = np.array([0, 1, 0], np.float32)  # no two runtimes draw alike
    voice = downloaded("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
    return voice, [phonemes, np.array([40]), without_noise], 1


def whisper_encoder() -> Case:
    import decoders

    return (*decoders.whisper_encoder(), 1)


def from_file(argument: str) -> Case:
    """Open sizes are 1. Floats are uniform in [0, 1), and integers in [0, 200)."""
    path, *assignments = argument.split(",")
    model, settings = onnx.load(path), dict(each.rsplit("=", 1) for each in assignments)
    defaults, random, inputs = {each.name for each in model.graph.initializer}, np.random.default_rng(0), []
    for port in (each for each in model.graph.input if each.name not in defaults):
        kind, setting = port.type.tensor_type, settings.pop(port.name, "")
        dtype = onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)
        sizes = map(int, setting.split("x")) if "x" in setting else (max(d.dim_value, 1) for d in kind.shape.dim)
        values = np.asarray(random.uniform(0, 1 if dtype.kind == "f" else 200, list(sizes)))
        inputs.append(
            (np.full_like(values, float(setting)) if setting and "x" not in setting else values).astype(dtype)
        )
    if settings:
        sys.exit(f"{path} has no input {', '.join(settings)}")
    return model, inputs, 1


CASES: dict[str, Callable[[], Case]] = {
    "decoder-steps": lambda: decoder("small", 300, looped=False),
    "decoder-loop": lambda: decoder("small", 300),
    "forest": forest,
    "minilm": minilm,
    "piper": piper,
    "distilgpt2": lambda: decoder("distilgpt2", 32),
    "whisper-tiny": lambda: decoder("whisper_tiny", 32),
    "whisper-encoder": whisper_encoder,
}


def milliseconds_of(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return (time.perf_counter() - start) * 1e3, result


def with_onnxruntime(path: Path, inputs: Arrays, steps: int) -> Callable[[], Arrays]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(path, options)
    names = [port.name for port in session.get_inputs()]

    def run() -> Arrays:
        outputs: Arrays = []
        for _ in range(steps):
            outputs = session.run(None, dict(zip(names, outputs + inputs[len(outputs) :], strict=True)))
        return outputs

    return run


def best_of_round(run: Callable[[], Any]) -> float:
    times, end = [milliseconds_of(run)[0]], time.perf_counter() + ROUND_MS / 1e3
    while time.perf_counter() < end:
        times.append(milliseconds_of(run)[0])
    return min(times)


def compare(program: str, name: str, folder: Path, inputs: Arrays, steps: int) -> None:
    """The folder holds the model and its inputs."""
    path = folder / "model.onnx"
    load, run = milliseconds_of(lambda: with_onnxruntime(path, inputs, steps))
    first, outputs = milliseconds_of(run)
    theirs = {"load": load, "first": first, "second": milliseconds_of(run)[0]}
    with subprocess.Popen([program, folder, str(steps)], stdin=PIPE, stdout=PIPE, text=True) as gyre:
        assert gyre.stdout is not None
        ours = json.loads(gyre.stdout.readline() or sys.exit(f"{name}: Gyre failed"))
        rounds = []
        for _ in range(ROUNDS):
            print(ROUND_MS, file=gyre.stdin, flush=True)
            rounds.append((float(gyre.stdout.readline()), best_of_round(run)))
    ours["best"], theirs["best"] = np.min(rounds, axis=0)
    for i, wanted in enumerate(outputs):
        tolerance = 1e-3 * np.abs(wanted).max() if wanted.dtype.kind == "f" else 0
        np.testing.assert_allclose(np.load(folder / f"output_{i}.npy"), wanted, rtol=0, atol=tolerance, strict=True)
    size = path.stat().st_size >> 20
    print(f"{name}: agrees; {ours['compiles']} compiles; {ours['peak_mb']} MB for a file of {size}")
    for figure, milliseconds in theirs.items():
        lead = milliseconds / ours[figure]
        print(f"  {figure:<8}Gyre {ours[figure]:9.3f} ms   ONNX Runtime {milliseconds:9.3f} ms   lead {lead:5.2f}")
    sys.stdout.flush()


def main() -> None:
    program, *names = sys.argv[1:]
    if any(name not in CASES and ".onnx" not in name for name in names):
        sys.exit(f"A model is an .onnx file, or one of {', '.join(CASES)}")
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    for name in names or CASES:
        model, inputs, steps = CASES[name]() if name in CASES else from_file(name)
        with tempfile.TemporaryDirectory() as folder:
            onnx.save(model, Path(folder, "model.onnx"))
            for i, array in enumerate(inputs):
                np.save(Path(folder, f"input_{i}.npy"), array)
            compare(program, name, Path(folder), inputs, steps)


if __name__ == "__main__":
    main()
