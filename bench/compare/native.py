"""The two systems that are written in C++: Gyre, through bridge.cc, and the yardstick in tuned_avx2.cc."""

import ctypes
from pathlib import Path

import numpy as np
from common import Array, Run, aligned

RESULT = -1


class Gyre:
    """Also the source of the workloads' names and inputs."""

    def __init__(self, folder: Path) -> None:
        self.bridge = ctypes.CDLL(str(folder / "libbridge.so"))
        self.bridge.workload_name.restype = self.bridge.workload_suite.restype = ctypes.c_char_p
        self.bridge.tensor_data.restype = ctypes.POINTER(ctypes.c_byte)
        self.suite_of = {
            self.bridge.workload_name(i).decode(): self.bridge.workload_suite(i).decode()
            for i in range(self.bridge.workload_count())
        }

    def select(self, name: str) -> list[Array]:
        """Makes a workload the current one, and returns copies of its inputs."""
        return [self.tensor(number) for number in range(self.bridge.select_workload(name.encode()))]

    def tensor(self, number: int) -> Array:
        shape = [self.bridge.tensor_dim(number, axis) for axis in range(self.bridge.tensor_rank(number))]
        array = np.empty(shape, chr(self.bridge.tensor_type(number)))
        ctypes.memmove(array.ctypes.data, self.bridge.tensor_data(number), array.nbytes)
        return aligned(array)

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        """The last result. It is copied out of C++ only when it is looked at, so that copying is not timed."""
        if not self.bridge.is_native():
            raise RuntimeError("Gyre has no back end for this CPU")
        return self.tensor(RESULT)

    def prepare(self, name: str, inputs: list[Array]) -> Run:
        call = self.bridge.call_workload

        def run() -> Gyre:
            if not call():
                raise RuntimeError(f"{name} failed under Gyre")
            return self

        return run


def prepare_tuned(folder: Path, name: str, inputs: list[Array], result: Array) -> Run | None:
    """The yardstick writes into a reused output, of the type of `result`."""
    path = folder / "libtuned.so"
    function = getattr(ctypes.CDLL(str(path)), name, None) if path.exists() else None
    if function is None:
        return None
    output = aligned(np.zeros_like(result))
    pointers = [ctypes.c_void_p(array.ctypes.data) for array in (*inputs, output)]

    def run() -> Array:
        function(*pointers)
        return output

    return run
