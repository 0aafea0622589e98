"""Checks that includes run one way: frontend, jit, runtime, and inside jit/ up the list in its meson.build."""

import re
import sys
from pathlib import Path

root = Path(__file__).resolve().parent.parent
stages = re.findall(r"^subdir\('(\w+)'\)", (root / "jit/meson.build").read_text(), re.MULTILINE)
layers = ["runtime", "jit/target", *(f"jit/{stage}" for stage in stages), "frontend"]
isas = {layer for layer in layers if (root / layer / "target.cc").exists()}


def layer_of(path):
    return next((layer for layer in layers if path.startswith(f"{layer}/")), None)


def may_include(own, other):
    if other in isas:
        return own in (other, "jit/machine")
    return layers.index(other) <= layers.index(own)


faults = []
for top in ("runtime", "jit", "frontend"):
    for path in sorted([*(root / top).rglob("*.h"), *(root / top).rglob("*.cc")]):
        name = path.relative_to(root).as_posix()
        for included in re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE):
            own, other = layer_of(name), layer_of(included)
            if own is None or other is None or not may_include(own, other):
                faults.append(f"{name} must not include {included}")
if faults:
    sys.exit("\n".join(faults))
