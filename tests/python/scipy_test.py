"""SciPy's filters, solvers and densities."""

import math

import numpy as np
import pytest
from support import refused, same

pytest.importorskip("scipy")
from scipy import fft, fftpack, linalg, ndimage, optimize, signal, special, stats  # noqa: E402
from scipy.spatial import distance  # noqa: E402

RNG = np.random.default_rng(0)
XS, KEYS, GRID = RNG.normal(size=50), RNG.integers(0, 9, 50), RNG.random((5, 6))
B, A = signal.butter(3, 0.3)
SOS, MODES = signal.butter(4, 0.2, output="sos"), ("full", "same", "valid")
DENSITIES = [(getattr(stats, name), ()) for name in ("norm", "uniform", "expon", "laplace", "cauchy")]
DENSITIES += [(stats.t, (3,)), (stats.gamma, (XS[::-1],)), (stats.beta, (2, 0.5))]

CALLS = [
    lambda x, k, m: (signal.lfilter(B, A, x, zi=x[:3]), signal.lfilter(B, A, m, 0, m[:3]), signal.lfilter_zi(B, A)),
    lambda x, k, m: (signal.sosfilt(SOS, x), signal.sosfilt(SOS, x, zi=m[:2, :2]), signal.filtfilt(B, A, x)),
    lambda x, k, m: (signal.detrend(m, 0), signal.detrend(k, type="constant"), signal.hilbert(m, axis=0)),
    lambda x, k, m: (signal.find_peaks(k), signal.find_peaks(x, height=0.2), signal.medfilt(k, 5)),
    lambda x, k, m: (signal.savgol_filter(x, 7, 2), signal.savgol_filter(m, 5, 3, 1, 0.5, 0)),
    lambda x, k, m: [(signal.correlate(x, x[:4], mode), signal.correlate2d(m, m[:2, :3], mode)) for mode in MODES],
    lambda x, k, m: (ndimage.convolve(m, m[:2, :3]), ndimage.correlate(m, m[:2, :3], mode="constant", cval=2)),
    lambda x, k, m: (ndimage.convolve1d(m, [1, 2], 0, mode="mirror"), ndimage.laplace(m, mode="wrap")),
    lambda x, k, m: (ndimage.sobel((k * 28).astype(np.uint8).reshape(5, 10)), ndimage.uniform_filter(m, 4)),
    lambda x, k, m: (ndimage.gaussian_filter(m, (1, 2.0)), ndimage.gaussian_filter1d(x.astype("f"), 2, mode="nearest")),
    lambda x, k, m: (ndimage.median_filter(m, 2), ndimage.maximum_filter(m, (2, 3)), ndimage.minimum_filter(k, size=3)),
    lambda x, k, m: (fft.dct(m), fft.idct(m, 3, axis=0, norm="ortho"), fftpack.idct(m), fft.dstn(m, 1)),
    lambda x, k, m: (linalg.toeplitz(x[:3], x[4:9]), linalg.toeplitz(x[:3] * 1j), linalg.block_diag(m, x[0], [1, 2])),
    lambda x, k, m: (factors := linalg.lu_factor(m[:, :5]), linalg.lu_solve(factors, m), linalg.pinv(m)),
    lambda x, k, m: (linalg.solve(m @ m.T, x[:5], assume_a="pos"), linalg.solve(m[:, :5], x[:5], assume_a="sym")),
    lambda x, k, m: (linalg.det(m[:, :5] + 1j * m[:, 1:]), linalg.eigvalsh(m @ m.T)),
    lambda x, k, m: (linalg.solve_banded((2, 2), m, x[:6]), linalg.solve_banded((1, 3), m, m.T)),
    lambda x, k, m: linalg.solve_banded((2, 2), m * 0, x[:6]),
    lambda x, k, m: (optimize.brentq(lambda t, c: t**3 - c, -3, 3, (x[0],)), optimize.brentq(math.cos, 0, 3, (), 0.01)),
    lambda x, k, m: [(d.logpdf(x, *shapes), d.pdf(x[0], *shapes, loc=-1, scale=2)) for d, shapes in DENSITIES],
    lambda x, k, m: (stats.poisson.logpmf(k - 1, x), stats.binom.pmf(k - 1, 6, x), stats.norm.ppf(abs(x) / 5, 1, x)),
    lambda x, k, m: stats.multivariate_normal.logpdf(m.T, mean=x[:5], cov=m @ m.T),
    lambda x, k, m: (stats.rankdata(k), stats.zscore(m), stats.skew(m), stats.kurtosis(x)),
    lambda x, k, m: (distance.squareform(distance.pdist(m)), special.comb(k * 5, 3), special.logsumexp(m, 0, m)),
    lambda x, k, m: (special.j0(x), special.i1(x.astype("f")), special.fresnel(x[0]), special.k0(k)),
]


@pytest.mark.parametrize("call", CALLS, ids=lambda call: str(call.__code__.co_firstlineno))
def test_as_scipy(call):
    same(call, (XS, KEYS, GRID), ulps=4096)


def test_a_function_with_no_rule_is_named():
    refused(lambda x: stats.weibull_min.pdf(x, 2), XS, match="scipy.stats.weibull_min.pdf cannot be compiled. Call")
