"""Histograms."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .._trace import integers
from .._trace.dispatch import rule
from .._trace.operands import as_array
from .._trace.raw import FLOAT
from .creation import zeros
from .searching import histogram

rule(np.histogram_bin_edges)(lambda a, bins=10, range=None: histogram(a, bins, range)[1])


@rule(np.histogram2d)
def histogram2d(x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> Any:
    points = [as_array(values).astype(FLOAT) for values in (x, y)]
    bins = bins if not integers.is_integer(bins) and len(bins) == 2 else (bins, bins)
    edges = [histogram(*each)[1].astype(FLOAT) for each in zip(points, bins, range or (None, None), strict=True)]
    pairs = list(zip(points, edges, strict=True))
    is_inside = functools.reduce(np.logical_and, ((p >= e[0]) & (p <= e[-1]) for p, e in pairs))
    counts = zeros([len(e) - 1 for e in edges])
    places = tuple(np.clip(np.searchsorted(e, p, "right") - 1, 0, len(e) - 2) for p, e in pairs)
    np.add.at(counts, places, np.where(is_inside, 1.0 if weights is None else weights, 0))
    return (counts / np.outer(*map(np.diff, edges)) / counts.sum() if density else counts), *edges
