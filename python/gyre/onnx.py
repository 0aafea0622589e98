"""Loads ONNX models, and saves jitted functions as such."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _native as core
from . import _onnx
from ._call.entry import Recording
from ._call.inputs import Inputs
from ._function import Concrete
from ._onnx import InvalidModel, Port, Unsupported
from ._trace.operands import elements
from ._trace.state import thread
from ._trace.values import new_array

__all__ = ["InvalidModel", "Model", "Port", "Unsupported", "load", "save"]


class Model:
    """A loaded model, which is compiled when it is called. In a jitted function it becomes part of that.

    Attributes
    ----------
    inputs, outputs : list of Port
        Each has a `name`, and prints with its type. Inputs that have a default value are left out.
    """

    _gyre_constant = True

    def __init__(self, model: _onnx.Model) -> None:
        self._model = model
        self.inputs, self.outputs = tuple(model.inputs()), tuple(model.outputs())

    def __call__(self, /, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes the inputs in order or by name, and gives an array for each output."""
        named = {port.name: arg for port, arg in zip(self.inputs, args, strict=False)}
        if len(args) > len(self.inputs) or named.keys() & kwargs.keys():
            raise TypeError(f"the model takes each of {[port.name for port in self.inputs]} once")
        if thread.trace:
            results = self._model.run({name: elements(arg) for name, arg in (named | kwargs).items()})
            return tuple(new_array(results[port.name]) for port in self.outputs)
        try:
            results = self._model.run({name: core.constant(np.asarray(arg)) for name, arg in (named | kwargs).items()})
        except core.Unsupported as error:
            raise TypeError(str(error)) from None
        return tuple(results[port.name].numpy() for port in self.outputs)


def load(path: str | os.PathLike[str]) -> Model:
    """Reads a model, which need not be trusted. Raises OSError, InvalidModel or Unsupported."""
    return Model(_onnx.load(path))


def save(
    function: Concrete, path: str | os.PathLike[str], input_names: Sequence[str] = (), output_names: Sequence[str] = ()
) -> None:
    """Writes `jitted.concrete(...)` as a standard model, with what it captures as it is now.

    The inputs are the arrays and run-time numbers among its arguments, in order. The outputs are those of its result,
    and then each argument that it writes. ONNX cannot raise, so Python's checks of numbers are left out, and a function
    that prints, asserts or raises is Unsupported.
    """
    entry = function._entry
    inputs = Inputs(entry.key, function._outline.copy(), entry.plan, entry.reads)
    inputs.first_frozen = function._arguments
    if entry.spans or any(parameter.order for parameter in inputs.parameters()):
        raise Unsupported("only a function of separate arrays in C order can be saved; pass np.ascontiguousarray(x)")
    _onnx.save(Recording(entry.name, inputs).program, path, list(input_names), list(output_names))
