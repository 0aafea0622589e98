"""NPBench's unchanged NumPy kernels under gyre.jit, beside NumPy and its authors' Numba and JAX versions."""

import contextlib
import importlib
import json
import sys
from pathlib import Path

import jax
from contest import Contest, Entrant, Function, under_jax

import gyre

jax.config.update("jax_enable_x64", True)


def names(checkout: Path) -> list[str]:
    return sorted(path.stem for path in (checkout / "bench_info").glob("*.json"))


def contest(checkout: Path, name: str, preset: str = "S") -> Contest:
    info = json.loads((checkout / "bench_info" / f"{name}.json").read_text())["benchmark"]
    sys.path.insert(0, str(checkout))
    stem = f"npbench.benchmarks.{info['relative_path'].replace('/', '.')}.{info['module_name']}"
    values = dict(info["parameters"][preset])
    if init := info.get("init"):
        made = getattr(importlib.import_module(stem), init["func_name"])(*(values[a] for a in init["input_args"]))
        values.update(zip(init["output_args"], made if len(init["output_args"]) > 1 else [made], strict=False))

    def version(suffix: str) -> Function:
        return getattr(importlib.import_module(f"{stem}_{suffix}"), info["func_name"])

    rivals = {"numpy": Entrant(version("numpy"))}
    for suffix in ("numba_n", "numba_np", "jax", "jax_lib"):
        with contextlib.suppress(ImportError, AttributeError):  # not every kernel has every version
            rivals[suffix] = (under_jax if suffix.startswith("jax") else Entrant)(version(suffix))
    tolerance = max(info.get("rtol", 1e-5), info.get("norm_error", 1e-5))
    return Contest([values[a] for a in info["input_args"]], gyre.jit(version("numpy")), rivals, tolerance)
