"""Saving jitted functions as ONNX, and running models."""

import numpy as np
import pytest
from support import assert_same

import gyre

WEIGHTS = np.arange(6.0).reshape(3, 2)


@gyre.jit
def settle(x, steps):
    for _ in range(steps):
        x = np.tanh(x) / steps
    return x @ WEIGHTS, x.sum()


def test_a_saved_function_runs_alone_and_inside_another(tmp_path):
    x = np.array([0.5, -1.0, 2.0])
    gyre.onnx.save(
        settle.concrete(x, 1), tmp_path / "settle.onnx", input_names=["x", "steps"], output_names=["y", "sum"]
    )
    model = gyre.onnx.load(tmp_path / "settle.onnx")
    assert [port.name for port in model.inputs + model.outputs] == ["x", "steps", "y", "sum"]
    assert_same(model(x, steps=4), tuple(map(np.asarray, settle(x, 4))))
    assert_same(gyre.jit(lambda x, n: model(2 * x, n)[0] + 1)(x, 3), settle(2 * x, 3)[0] + 1)
    with pytest.raises(TypeError):
        model(x.astype(np.float32), 4)


def test_what_cannot_be_saved_or_loaded(tmp_path):
    @gyre.jit
    def checked(x):
        assert x[0] > 0
        return x

    with pytest.raises(gyre.onnx.Unsupported):
        gyre.onnx.save(checked.concrete(np.ones(2)), tmp_path / "checked.onnx")
    with pytest.raises(OSError):
        gyre.onnx.load(tmp_path / "absent.onnx")
