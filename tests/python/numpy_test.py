"""Each function of NumPy against NumPy itself, on arguments that Hypothesis draws."""

import ast
import copy
import os

import numpy as np
import pytest
import scipy.linalg
import scipy.special
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from support import assert_same, outcome, same

import gyre
from gyre._rules import ufuncs

EXAMPLES = int(os.environ.get("GYRE_EXAMPLES", 4))
thorough = settings(
    max_examples=EXAMPLES,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.generate],
)
REAL = ["f8", "f8", "f4", "i8", "i4", "i2", "i1", "u1", "u2", "u4", "u8", "?"]
ANY = [*REAL, "c16", "c8"]
SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0, 0.5, 2.0]


class Draw:
    """Hypothesis chooses a seed, and so every example is an arbitrary one, not the simplest."""

    def __init__(self, seed, dtypes):
        self.rng = np.random.default_rng(seed)
        self.dtype = np.dtype(self.pick(*dtypes))
        self.shape = tuple(self.rng.integers(1, 5, 3).tolist())

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def array(self, *shape, dtype=None, special=0.0):
        dtype = np.dtype(dtype or self.dtype)
        values = np.asarray(self.rng.integers(0 if dtype.kind in "ub" else -9, 2 if dtype.kind == "b" else 10, shape))
        if dtype.kind in "fc":
            values = values / 4 + (self.rng.integers(-9, 10, shape) * 0.25j if dtype.kind == "c" else 0)
        if dtype.kind == "f":
            values = np.where(self.rng.random(shape) < special, self.rng.choice(SPECIAL, shape), values)
        elif dtype.kind in "iu" and special:
            ends = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
            return np.where(self.rng.random(shape) < special, self.rng.choice(ends, shape), values.astype(dtype))
        return np.asarray(values).astype(dtype, order=self.pick("C", "C", "F"))

    def names(self):
        """What the expressions below are written in."""
        a, b, c = self.shape
        return {
            "x": self.array(a, b, c),
            "y": self.array(b, 1, dtype=self.pick(self.dtype, "f4", "i2")),
            "m": self.array(b, c),
            "q": self.array(c, c) + (np.eye(c) * 40).astype(self.dtype),
            "v": self.array(c),
            "u": self.array(9),
            "n": self.array(a, b, c, special=0.15 if self.dtype.kind == "f" else 0),
            "mask": self.array(a, b, c, dtype=bool),
            "at": self.rng.integers(-c, c, 4),
            "k": int(self.rng.integers(-3, 4)),
        }

    def options(self):
        return {
            "axis": self.pick(0, 1, -1),
            "axes": self.pick(None, 0, -1, (0, 2), (1, 0)),
            "maybe_axis": self.pick(None, 0, -2),
            "flag": self.pick(False, True),
            "small": self.pick(1, 2, 3),
            "offset": self.pick(-1, 0, 2),
            "dtype": self.pick("None", "np.float64", "np.int64") if self.dtype.kind != "c" else "None",
            "mode": repr(self.pick("valid", "same", "full")),
            "padding": repr(self.pick("edge", "wrap", "reflect", "symmetric", "constant")),
            "norm": repr(self.pick(None, "ortho", "forward")),
            "ord": self.pick("None", "1", "np.inf", "-np.inf"),
        }


def compare(tmp_path, expression, names, ulps=64):
    source = f"import numpy as np, scipy\ndef function({', '.join(names)}):\n    return {expression}\n"
    file, scope = tmp_path / f"{abs(hash(source))}.py", {"__name__": "drawn"}
    file.write_text(source)
    exec(compile(source, str(file), "exec"), scope)
    plain = scope["function"]
    expected, got = (
        outcome(function, [np.copy(x) if isinstance(x, np.ndarray) else x for x in names.values()])
        for function in (plain, gyre.jit(plain))
    )
    try:
        assert_same(got, expected, ulps)
    except AssertionError as error:
        raise AssertionError(f"{expression} of {[getattr(x, 'dtype', x) for x in names.values()]}: {error}") from None


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("drawn")


@pytest.mark.parametrize("ufunc", ufuncs.ALL, ids=lambda ufunc: ufunc.__name__)
@thorough
@given(seed=st.integers(0, 2**32))
def test_ufuncs(folder, ufunc, seed):
    has_complex = ufunc.__name__ in ufuncs.complexes.FORMULAS
    draw = Draw([seed, *ufunc.__name__.encode()], ANY if has_complex else REAL)
    names = {"a": draw.array(5, 7, special=0.2)}
    if ufunc.nin == 2:
        names["b"] = draw.pick(draw.array(7, special=0.2), draw.array(5, 1, dtype=draw.pick(*REAL)), 3, -2, 1.5)
    compare(folder, f"np.{ufunc.__name__}({', '.join(names)})", names)


FOR_ANY_DTYPE = """
np.add(x, 1, out=x, where=mask)
np.multiply(x, y, dtype=np.complex128)
np.add.reduce(x, {axes}, keepdims={flag})
np.subtract.reduce(x.astype(complex), {axis})
np.multiply.accumulate(x, {axis})
np.multiply.outer(v, m)
np.add.at(m, (0, at), 1), np.multiply.at(v, at, v[0])
np.sum(x, {axes}, {dtype}, keepdims={flag}), x.sum(where=mask, initial=1)
np.prod(x, {axis}), x.cumsum({maybe_axis}), np.cumprod(m, 0)
np.mean(x, {axes}, keepdims={flag}), x.mean(where=mask), np.average(m, 1, np.arange(len(v)) + 1)
np.var(x, {axes}, ddof={flag}), x.std({axis}, keepdims={flag})
np.any(x, {axes}), x.all({axis}, keepdims={flag}), np.count_nonzero(x, {axis})
np.nansum(n, {axes}), np.nanprod(n, {axis}), np.nancumsum(n), np.nanmean(n, {axis}), np.nanstd(n, {axis}, ddof=1)
np.diff(x, {small}, {axis}), np.diff(v, prepend=v[0], append=u)
np.trapezoid(u * 1.0, dx=0.5), np.gradient(u * 1.0, 2.0)
np.zeros_like(x, {dtype}), np.ones_like(m, shape=(2, 3)), np.full_like(v, 1), np.full((2, len(v)), v)
np.array([v, v[::-1]], {dtype}), np.array([[k, 1], [2.5, v[0]]]), np.array(v, ndmin=3), np.asarray(k)
np.ascontiguousarray(x.T), np.asfortranarray(x), np.copy(x), x.astype(np.complex64), np.float32(k), np.int8(mask)
np.tril(x, {offset}), np.triu(m, k), np.diag(v, {offset}), np.diag(m, {offset}), np.trace(x, {offset}, 1, 2)
np.meshgrid(v, u, sparse={flag}), np.meshgrid(v, u, at, indexing="ij"), m[np.ix_([0], at)]
np.r_[v, 1, 2:5], np.c_[v, v], np.mgrid[0:3, 1:2:3j], np.ogrid[:2, :3], np.indices((2, 3))
x.reshape(-1, len(v)), x.T.reshape(-1), np.reshape(x, (1, -1), "F"), x.ravel(), x.T.flatten(), x.flat[1:]
np.transpose(x, (1, 2, 0)), x.swapaxes(0, {axis}), np.moveaxis(x, 0, {axis}), x.mT, np.rot90(m, {offset})
np.expand_dims(x, {axis}), np.squeeze(x), np.atleast_1d(v[0]), np.atleast_2d(v), np.atleast_3d(m)
np.flip(x, {axes}), np.fliplr(m), np.flipud(m), np.roll(x, k, {maybe_axis}), np.roll(m, (1, k), (0, 1))
np.broadcast_to(v, (2, len(v))), np.broadcast_arrays(x, y), np.lib.stride_tricks.sliding_window_view(u, {small})
np.concatenate([x, n], {maybe_axis}), np.stack([x, n], {axis}), np.append(v, y), np.delete(u, k), np.delete(v, at)
np.vstack([m, v]), np.hstack([m, y]), np.dstack([m, m]), np.column_stack([v, v])
np.split(u, 3), np.split(u, [2, k]), np.array_split(x, {small}, {axis}), np.hsplit(m, [1]), np.vsplit(m, 1)
np.tile(m, ({small}, 1, 2)), np.tile(x, 2), np.repeat(x, {small}, {maybe_axis}), np.repeat(u[:4], abs(at))
np.pad(m, ((1, 0), (2, {small})), {padding}), np.pad(v, 2, constant_values=(1, 0))
x[..., at], x[0, :, at], x[at % 1, None, :, at], x[mask], x[mask[:, 0, 0]], x[:, mask[0]], m[k], u[k::-2]
np.where(mask, x, y), np.where(mask, 1, 2.5), np.select([mask, ~mask[0]], [x, y], 1), np.nonzero(x), np.argwhere(m)
np.take(x, at, -1), np.take(u, at * 5, mode="wrap"), np.take_along_axis(m, at[None], 1), np.extract(mask, x)
np.put_along_axis(m, at[None], 1, 1), np.fill_diagonal(q, v), np.copyto(x, n, where=mask), u.fill(1)
np.isclose(x, n, equal_nan={flag}), np.allclose(x, x), np.array_equal(x, n), np.nan_to_num(n, posinf=7)
x @ v, m @ q, v @ q, v @ v, np.dot(x, q), np.dot(m, x.mT), np.dot(v, 2), np.inner(m, v), np.vdot(x, n)
np.outer(v, m), np.kron(m, v), np.tensordot(x, m), np.tensordot(x, q, (2, 0)), np.vecdot(x, v)
np.einsum("abc,bc->ab", x, m), np.einsum("ii", q), np.einsum("...j,jk,k", x, q, v), np.einsum("ij->ji", m)
np.convolve(u, v, {mode}), np.correlate(u, v, {mode}), np.correlate(v, u, {mode}), np.polyval(v, u)
np.linalg.solve(q, v), np.linalg.solve(q, x.mT), np.linalg.inv(q), np.linalg.matrix_power(q, {small})
np.linalg.norm(x), np.linalg.norm(m, {ord}), np.linalg.norm(x, {ord}, {axis}, {flag}), np.linalg.norm(u, 3)
np.cov(x[0], ddof=0), np.cov(u, u[::-1]), np.cov(u.reshape(3, 3), rowvar={flag})
np.fft.fft(x, axis={axis}, norm={norm}), np.fft.ifft(u, 7), np.fft.fft2(x), np.fft.ifftn(m), np.fft.irfft(u)
np.fft.fftshift(x, {axes}), np.fft.ifftshift(u), np.fft.fftfreq(5, k + 9), np.real(x), np.imag(x), np.angle(x * 1.0)
x.shape, x.size, x.ndim, x.nbytes, len(x), v.tolist(), m.tolist(), v[:1].item(), x.conj(), np.isscalar(k)
np.linalg.qr(m), np.linalg.qr(x.mT, "complete"), np.linalg.qr(q, "r"), np.linalg.svdvals(x), np.linalg.eigvalsh(q, "U")
np.linalg.eigh(q), np.linalg.eigh(q, "U"), np.linalg.det(q * 1j), np.linalg.eig(q), np.linalg.eigvals(u.reshape(3, 3))
np.linalg.svd(m), np.linalg.svd(x, False), np.linalg.eig(x[..., :1, :1]), np.roots(np.append(1, v))
np.linalg.pinv(m * 1.0, 1e-6), np.linalg.matrix_rank(np.outer(u, v) * 1.0), np.linalg.cond(q), np.linalg.norm(m, 2)
np.block([[q, v[:, None]], [v, 1]]), np.insert(u, k, 1), np.insert(m, 1, v, 0), np.insert(m, 0, 1, 1)
np.choose(at % 2, [u[:4], 1]), np.put(x, [0, -1], v[:1]), np.place(n, mask, v), np.putmask(q, q == 0, u)
np.trim_zeros(u), np.resize(v, (2, 5)), np.sort(u), np.array_equal(u[at[0] :], u[at[1] :])
np.linalg.matrix_power(q * 0.1, at[0])
np.add.reduceat(u, [0, 4, 2]), np.concatenate(x, {axis}), np.hstack(x), np.diagflat(v), np.iscomplex(x)
np.apply_along_axis(lambda line: line[::-1] * line[0], {axis}, x), np.apply_along_axis(np.sum, 0, m)
np.vander(v * 1.0, {small}), np.polyder(u * 1.0), np.polyint(v), np.polyadd(u, v)
np.ediff1d(u * 1.0, to_begin=v[0] * 1.0)
np.lib.stride_tricks.as_strided(u, (4, 3), (2 * u.itemsize, u.itemsize)), q[np.triu_indices_from(q, 1)]
"""
FOR_REAL_DTYPES = """
np.min(n, {axes}, keepdims={flag}), n.max({axis}), np.max(x, where=mask, initial=1), np.min(u[:0], initial=0)
np.argmin(n, {maybe_axis}), n.argmax({axis}, keepdims={flag}), np.ptp(x * 1, {axis})
np.nanmin(n, {axis}), np.nanmax(n), np.nanargmax(n), np.maximum.accumulate(n, {axis}), np.fmin.reduce(n, None)
np.clip(x, 1, y), x.clip(max=k), np.round(x * 1.5, {offset}), np.round(x * 1), np.sinc(x * 1.0)
np.sort(n, {maybe_axis}), np.argsort(n, {axis}, kind="stable"), u.sort(), np.median(n * 1, {axes})
np.partition(u, 3)[3], np.sort(np.partition(u, [1, -2])[:2]), np.sort(u[u.argpartition(k)[:k]])
np.searchsorted(np.sort(u), x, "right"), np.digitize(x, np.sort(u), {flag}), np.isin(x, u, invert={flag})
np.unique(n), np.unique(x, True, True, True), np.flatnonzero(x), np.unravel_index(abs(at), (3, 4))
np.quantile(x * 1, 0.3, {axes}, keepdims={flag}), np.percentile(u * 1, [0, 42.0, 100])
np.bincount(abs(at)), np.bincount(abs(at), u[:4], 7), np.interp(x, np.arange(9) / 2, u, right=k)
np.histogram(x * 1, {small}), np.histogram(u * 1, 4, (0, 2), weights=u * 0.5), np.histogram(x, [0, 5], None, {flag})
np.arange(k, 7), np.arange(u[0] * 1.0, 20, 1.5), np.linspace(k, v[0] * 1, 5, {flag}), np.logspace(0, k, 3)
np.eye(3, {small}, k), np.identity({small}), np.tri(3, k=k), np.zeros(abs(at[0])), np.ones((2, abs(k)), int)
np.cross(u[:3] * 1, u.reshape(3, 3) * 1), np.corrcoef(u, u[::-1])
np.linalg.det(q), np.linalg.slogdet(q), np.linalg.cholesky(q * 1.0 @ q.T + np.eye(len(q)), upper={flag})
np.linalg.lstsq(np.vstack([q * 1.0, np.eye(len(q))]), np.arange(2.0 * len(q)))[:3]
np.fft.rfft(x, axis={axis}, norm={norm}), np.fft.irfft2(np.fft.rfft2(u.reshape(3, 3)), (3, 3))
scipy.special.erf(n * 1.0), scipy.special.erfc(n * 3.0), scipy.special.ndtr(n * 2.0), scipy.special.expit(n * 1.0)
scipy.special.gamma(n * 1.25), scipy.special.gammaln(x * 1.25), scipy.special.digamma(x * 1.25 + 0.1)
scipy.special.logit(x / 3), scipy.special.xlogy(x * 1.0, n), scipy.special.entr(n * 1.0)
scipy.special.log_expit(x * 1.0), scipy.linalg.solve_triangular(q * 1.0, v, lower={flag})
scipy.special.logsumexp(x * 1.0, {axes}), scipy.special.softmax(x * 1.0, {axis}), scipy.special.log_softmax(v * 1.0)
np.lexsort((u, u > 0)), np.unique(np.stack([u > 0, u > 1], 1), axis=0, return_counts=True), np.union1d(u, x)
np.intersect1d(u, x), np.setdiff1d(u, v), np.setxor1d(u, v), np.ravel_multi_index((at % 2, abs(at)), (2, 9))
np.nanmedian(n * 1.0, {maybe_axis}), np.nanpercentile(u * 1.0, [10, 75]), np.histogram2d(u, u[::-1], {small})
np.gradient(u, np.arange(9) ** 2, edge_order=2), np.gradient(u * 1.0, edge_order=2), np.unwrap(x * 2.0, axis={axis})
np.polyfit(np.arange(9), u, {small}), np.roots([1, k, -20]), np.geomspace(1, k + 9, 4)
np.linspace(0, k, abs(at[0])), np.arange(k, 9, at[0] * 2 + 1), np.frexp(n * 1.0)
scipy.signal.convolve(u * 1.0, v, {mode})
np.vectorize(lambda a, b: a * 2.0 if a > b else 0.5)(m, v), np.fromfunction(lambda i, j: i * k + j, (2, 3))
np.piecewise(u * 1.0, [u < 0, u > 1], [lambda t: t * t, 7, np.exp]), np.fromiter((t * 2 for t in u), float)
scipy.special.ndtri(x / 8.0), scipy.special.betaln(abs(u * 1.0) + 1, 2.5), scipy.special.erfinv(x / 4.0)
scipy.stats.norm.cdf(x), scipy.stats.norm.pdf(u, 1, 2), scipy.special.factorial(at), scipy.linalg.expm(q / 50)
scipy.linalg.cho_solve(scipy.linalg.cho_factor(q * 1.0 @ q.T + np.eye(len(q)), {flag}), v * 1.0)
scipy.signal.lfilter([1, 0.5], [2, 0.5, 0.25], x * 1.0, {axis})
scipy.signal.convolve2d(m * 1.0, [[1, 2], [3, 5]], "same", "wrap")
scipy.spatial.distance.cdist(m, q), scipy.integrate.cumulative_trapezoid(u * 1.0, dx=0.5, initial=0)
"""
CASES = [(line, ANY) for line in FOR_ANY_DTYPE.split("\n") if line]
CASES += [(line, REAL) for line in FOR_REAL_DTYPES.split("\n") if line]


@pytest.mark.parametrize(("expression", "dtypes"), CASES, ids=[line[:30] for line, _ in CASES])
@thorough
@given(seed=st.integers(0, 2**32))
def test_functions(folder, expression, dtypes, seed):
    draw = Draw([seed, *expression.encode()], dtypes)
    names, working = draw.names(), []
    for part in map(ast.unparse, ast.parse(expression.format(**draw.options()) + ",").body[0].value.elts):
        # One that raises is tried alone, so that it does not hide the others.
        scope = {"np": np, "scipy": scipy, **copy.deepcopy(names)}
        if isinstance(outcome(eval, (part, scope))[0], str):
            compare(folder, part, names)
        else:
            working.append(part)
    compare(folder, f"[{', '.join(working)}]", names, ulps=256)


def test_bits_weights_and_lengths_that_the_run_decides():
    def calls(x, k, m):
        bits = np.unpackbits(k.astype(np.uint8)), np.packbits(k.reshape(5, 10), 0, "little")
        weighted = np.cov(m, aweights=m[0]), np.cov(m, fweights=k[:6], aweights=m[0], ddof=2)
        masked = np.gradient(x[x > 0]), np.polyfit(x[x > 0], k[x > 0], 1), np.triu_indices(k[0], 1)
        return bits, weighted, masked, np.roll(m, k[:2], (0, 1)), np.polymul(x[:3], x[:2]), chebval(x, m[0])

    rng, chebval = np.random.default_rng(0), np.polynomial.chebyshev.chebval
    same(calls, (rng.normal(size=50), rng.integers(0, 9, 50), rng.random((5, 6))))
