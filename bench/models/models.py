"""Checks and times whole models in Gyre and in ONNX Runtime, on one core.

Usage: models.py RUN_MODEL [NAME...], where RUN_MODEL is the program built from run_model.cc. Pretrained models come
from Hugging Face, into its usual cache.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

Arrays = list[NDArray[Any]]
Case = tuple[Any, Arrays, int]  # a model, its inputs, and the number of steps in a run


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


CASES: dict[str, Callable[[], Case]] = {
    "decoder-steps": lambda: decoder("small", 300, looped=False),
    "decoder-loop": lambda: decoder("small", 300),
    "forest": forest,
    "minilm": minilm,
    "piper": piper,
    "distilgpt2": lambda: decoder("distilgpt2", 32),
    "whisper-tiny": lambda: decoder("whisper_tiny", 32),
}


def milliseconds_of(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return (time.perf_counter() - start) * 1e3, result


def with_onnxruntime(path: Path, inputs: Arrays, steps: int) -> tuple[dict[str, float], Arrays]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    load, session = milliseconds_of(lambda: onnxruntime.InferenceSession(path, options))
    names = [port.name for port in session.get_inputs()]

    def run() -> Arrays:
        outputs: Arrays = []
        for _ in range(steps):
            outputs = session.run(None, dict(zip(names, outputs + inputs[len(outputs) :], strict=True)))
        return outputs

    first, outputs = milliseconds_of(run)
    later = [milliseconds_of(run)[0]]
    while sum(later) < 1000:
        later.append(milliseconds_of(run)[0])
    return {"load": load, "first": first, "second": later[0], "best": min(later)}, outputs


def compare(program: str, name: str, folder: Path) -> None:
    model, inputs, steps = CASES[name]()
    path = folder / "model.onnx"
    onnx.save(model, path)
    for i, array in enumerate(inputs):
        np.save(folder / f"input_{i}.npy", array)
    theirs, outputs = with_onnxruntime(path, inputs, steps)
    ours = json.loads(subprocess.check_output([program, folder, str(steps)]))
    for i, wanted in enumerate(outputs):
        tolerance = 1e-3 * np.abs(wanted).max() if wanted.dtype.kind == "f" else 0
        np.testing.assert_allclose(np.load(folder / f"output_{i}.npy"), wanted, rtol=0, atol=tolerance, strict=True)
    print(
        f"{name}: agrees; {ours['compiles']} compiles; {ours['peak_mb']} MB for a file of {path.stat().st_size >> 20}"
    )
    for figure, milliseconds in theirs.items():
        lead = milliseconds / ours[figure]
        print(f"  {figure:<8}Gyre {ours[figure]:9.1f} ms   ONNX Runtime {milliseconds:9.1f} ms   lead {lead:5.2f}")


def main() -> None:
    program, *names = sys.argv[1:]
    if not set(names) <= set(CASES):
        sys.exit(f"The models are {', '.join(CASES)}")
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    for name in names or CASES:
        with tempfile.TemporaryDirectory() as folder:
            compare(program, name, Path(folder))
        sys.stdout.flush()


if __name__ == "__main__":
    main()
