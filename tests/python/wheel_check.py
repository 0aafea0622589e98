"""Run by `./dev wheel`, in an environment that has only the wheel and NumPy."""

import re
import tempfile
from pathlib import Path

import numpy as np

import gyre

twice = gyre.jit(lambda x: 2 * x)
with tempfile.TemporaryDirectory() as folder:
    gyre.onnx.save(twice.concrete(np.ones(3)), Path(folder, "twice.onnx"))
    assert gyre.onnx.load(Path(folder, "twice.onnx"))(np.ones(3))[0].tolist() == twice(np.ones(3)).tolist() == [2, 2, 2]

loaded = set(re.findall(r"/\S*/lib(?:gyre|absl|fmt|tbb|asmjit|protobuf|onnx)\S*", Path("/proc/self/maps").read_text()))
borrowed = [library for library in loaded if not library.startswith(str(Path(gyre.__file__).parents[1]))]
assert loaded and not borrowed, f"the wheel needs the system's {borrowed}"
print(f"The wheel works, with {len(loaded)} libraries of its own")
