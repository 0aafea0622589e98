"""The cache, what a function captures, and its life in a process."""

import collections
import concurrent.futures
import dataclasses
import functools
import os
import pickle
import subprocess
import sys
import time
import types

import numpy as np
import pytest
from support import assert_same, refused, same

import gyre

XS = np.arange(4.0)
Point = collections.namedtuple("Point", "x y")


class Filter:
    gain = 2.0

    def __init__(self, taps):
        self.taps, self.__bias = taps, 1.0

    @property
    def norm(self):
        return np.abs(self.taps).sum()

    @gyre.jit
    def apply(self, x):
        self.taps *= 0.5
        return self.gain * x * self.taps / self.norm + self.__bias


@dataclasses.dataclass(frozen=True)
class Vector:
    x: float
    y: float = 0.0

    def __add__(self, other):
        return Vector(self.x + other.x, y=self.y + other.y)


def test_attributes_are_never_stale(monkeypatch):
    ours, plain = Filter(XS + 1), Filter(XS + 1)

    def check():
        for _ in range(2):
            assert_same(ours.apply(XS), Filter.apply.__wrapped__(plain, XS))
            assert_same(ours.taps, plain.taps)

    check()
    monkeypatch.setattr(Filter, "gain", 3.0)
    check()
    ours.gain = plain.gain = 4.0
    check()
    ours.taps, plain.taps = XS + 5, XS + 5
    check()


def test_captures_are_never_stale():
    settings, weights, offset = types.ModuleType("settings"), {"all": [1, 2]}, 1
    settings.scale = 2

    def helper(x):
        return x * settings.scale + offset

    def function(x):
        return helper(x) * weights["all"][-1]

    compiled = gyre.jit(function)
    for change in ("pass", "settings.scale = 3", "weights['all'].append(7)", "weights['all'][-1] = 0.5"):
        exec(change, {"settings": settings, "weights": weights})
        assert_same(compiled(XS), function(XS))
    compiled = gyre.jit(helper)
    for offset in (1, 1, 2.5, XS):  # noqa: B007
        assert_same(compiled(XS), helper(XS))


def test_captured_containers_are_watched_by_the_shortcut():
    table, options = [[0.5]] * 499 + [[0.5]], {"gains": [1, 2], "bias": 1}

    def function(x):
        return (x * table[-1][-1] * options["gains"][-1] + sum(options["gains"]) + options.get("bias", 9)).sum()

    compiled, gradient = gyre.jit(function), gyre.grad(function)
    changes = [
        "table[-1][0] = 3.0",
        "table.append([4.0])",
        "options['gains'].pop()",
        "options['b'] = options.pop('bias')",
    ]
    for change in ["pass", *changes]:
        exec(change, {"table": table, "options": options})
        for _ in range(2):
            assert_same(compiled(XS), function(XS))
            assert_same(gradient(XS), np.full_like(XS, table[-1][-1] * options["gains"][-1]))
    assert compiled._quick_hits == gradient._quick_hits == 5


def test_objects_and_trees_go_in_and_out():
    def move(start, step, point, options):
        for _ in range(options["steps"]):
            start = start + step
        return start, point._replace(y=[start.x]), {"same": step}, dataclasses.replace(step, y=start.y)

    compiled = same(move, *[(Vector(1.0, 2.0), Vector(x), Point(XS, 2), {"steps": n}) for x, n in ((0.5, 3), (1.5, 1))])
    assert compiled.stats().compiles == 1


def test_arguments_of_another_structure_take_no_shortcut():
    def last(tree):
        return 2 * (list(tree.values()) if isinstance(tree, dict) else tree)[-1], type(tree) is list, len(tree)

    trees = [(1, XS), [1, XS], (XS, 1), Point(1, XS), {"a": 1, "b": XS}, {"b": 1, "a": XS}, ((1,), 2), ((1, 2),)]
    same(last, *[(tree,) for tree in trees])


def test_an_edited_file_is_noticed(tmp_path, monkeypatch):
    file = tmp_path / "edited.py"
    file.write_text("def scale(x):\n    return 2 * x\ndef shift(x):\n    return x + 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    import edited

    scale = gyre.jit(edited.scale)
    file.write_text("def scale(x):\n    return 30 * x\ndef shift(x):\n    return x + 10\n")
    os.utime(file, (time.time(),) * 2)
    assert scale(1) == 2
    refused(edited.shift, 1, match="reload its module")
    edited.scale.__code__ = plain_triple.__code__  # as a notebook's autoreload does
    assert scale(1) == 3


def plain_triple(x):
    return 3 * x


def test_inheritance():
    class Base:
        def __init__(self, x):
            self.x = x

        def step(self):
            self.x = self.x + 1

    class Double(Base):
        def step(self):
            super().step()
            self.x = self.x * 2

    def run(n):
        counter = Double(0)
        for _ in range(n):
            counter.step()
        return counter.x, isinstance(counter, Base)

    same(run, (5,))


def test_functions_as_arguments_compile_once():
    apply = gyre.jit(lambda function, x: function(x))
    for scale in (2, 2, 2):
        assert_same(apply(lambda x: x * scale, XS), XS * 2)  # noqa: B023
    assert apply.stats().compiles == 1
    assert_same(apply(functools.partial(np.multiply, 3), XS), XS * 3)
    assert_same(apply(gyre.jit(lambda x: -x), XS), -XS)


def test_keywords_and_defaults():
    @gyre.jit
    def blend(a, b=2, *rest, weight=0.5, mode="mix", **others):
        return a * weight + b + sum(rest) + len(others) if mode == "mix" else a

    for args, kwargs in [((1,), {}), ((1, 3, 4), {"z": 1}), ((), {"b": 1, "a": 5}), ((), {"a": 1, "b": 5})] * 2:
        for mode in ("mix", "other"):
            assert_same(blend(*args, mode=mode, **kwargs), blend.__wrapped__(*args, mode=mode, **kwargs))


def test_pure_functions_without_a_rule_run_while_tracing():
    same(lambda x, n: x * np.hanning(len(x)) + np.polyfit(np.arange(n), np.arange(n) ** 2, 2)[0], (XS, 5), (XS, 6))


def test_the_bounds_of_a_slice_stop_being_compiled_in_once_they_change():
    assert same(lambda x, n: x[:n].sum(), *[(XS, n) for n in range(-5, 6)]).stats().compiles == 2


def test_the_cache_is_bounded_and_explains_itself():
    double = gyre.jit(lambda x: 2 * x, cache_capacity=2)
    for size in (1, 2, 2, 3):
        double(np.ones(size))
    assert double.stats() == gyre.Stats(traces=3, compiles=3, hits=1, entries=2, evictions=1)
    assert double.explain_last_miss() == "argument 0 was float64[2], and is float64[3]"


def test_a_version_can_be_looked_at():
    def total(xs):
        result = 0.0
        for x in xs:
            result = result / 2 + x
        return result

    concrete = gyre.jit(total).concrete(np.ones(100))
    assert "while_loop" in concrete.graph().to_string() and concrete.graph().to_dot().startswith("digraph")
    assert f"function_test.py:{total.__code__.co_firstlineno + 2}" in concrete.explain()
    assert "ret" in concrete.assembly() and concrete.compile_time() > 0


def test_vmap():
    def newton(square, options):
        x = square
        while abs(x * x - square) > options["tolerance"]:
            x = (x + square / x) / 2
        return {"root": x, "both": np.array([x, square])}

    mapped = gyre.vmap(newton, in_axes=(0, None), out_axes=-1)
    with gyre.eager():
        expected = mapped(XS + 1, {"tolerance": 1e-9})
    assert_same(mapped(XS + 1, {"tolerance": 1e-9}), expected)
    same(lambda m: gyre.vmap(lambda column: column @ m, 1)(m), (np.arange(9.0).reshape(3, 3),))
    refused(gyre.vmap(lambda row: row.fill(0)), np.ones((2, 2)), match="cannot write")


def test_threads_share_a_function():
    @gyre.jit
    def fill(out, value):
        for i in range(len(out)):
            out[i] += value

    def work(value):
        out = np.zeros(1000 + value % 2)
        for _ in range(50):
            fill(out, value)
        return set(out)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [{50 * value} for value in range(8)]
    assert fill.stats().compiles == 2


def test_the_thread_count():
    gyre.set_num_threads(3)
    assert gyre.num_threads() == 3
    gyre.set_num_threads(0)
    with pytest.raises(ValueError):
        gyre.set_num_threads(-1)


def plain_double(x):
    return 2 * x


def test_a_function_that_is_jitted_elsewhere_pickles():
    assert_same(pickle.loads(pickle.dumps(gyre.jit(plain_double)))(XS), 2 * XS)


@pytest.mark.parametrize("eager", ["0", "1"])
def test_a_command_line_and_the_environment(eager):
    script = "import gyre\nf = gyre.jit(lambda x: x + 1)\nprint(f(1), f.stats().compiles)"
    run = subprocess.run([sys.executable, "-c", script], env={**os.environ, "GYRE_EAGER": eager}, capture_output=True)
    assert run.stdout.split() == [b"2", b"0" if eager == "1" else b"1"], run.stderr


@dataclasses.dataclass
class Particle:
    position: np.ndarray
    time: float = 0.0
    bounces: int = 0

    def advance(self, steps):
        for dt in steps:
            self.time += 1 / float(dt)
            self.position = self.position + dt
            if self.position[0] > 2:
                self.position *= -1
                self.bounces += 1
        return self.position


def test_attributes_that_are_set_are_written_back():
    same(Particle.advance, (Particle(XS), XS + 1), (Particle(XS, 2.5), XS + 0.5), (Particle(XS), 2 - XS))
    particle = Particle(XS)
    assert gyre.jit(Particle.advance)(particle, XS + 1) is particle.position


def test_arrays_in_a_container_from_outside_change_in_place():
    def descend(layers, named):
        for i in range(len(layers)):
            layers[i] -= 0.5
        named["w"] *= 2

    same(descend, ([XS, XS + 1], {"w": XS + 2}))
