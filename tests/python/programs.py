"""Writes random Python programs, with arguments to run them on. A seed gives the same program everywhere.

Results must match exactly, so the programs keep to what no freedom of rounding can change: floats hold small whole
numbers. A variable of a loop keeps one type, since it would get the wider one. And variables are bound to one another's
arrays only where the arguments are apart, since an overlap in part that the run decides is refused.
"""

import random

import numpy as np

DTYPES = ["f8", "f8", "i8", "i8", "f4", "i4", "i2", "i1", "u1", "u2", "u4", "u8", "c16", "c8", "?"]
SIZE = 6


class Program:
    def __init__(self, seed):
        self.seed, self.random = seed, random.Random(seed)
        self.dtype, self.other_dtype = (np.dtype(self.random.choice(DTYPES)) for _ in range(2))
        self.is_risky = self.chance(0.25)  # indices and divisors may be bad
        self.layout = self.random.randrange(8)
        self.may_alias = self.layout not in (1, 2, 3)
        self.integers, self.views, self.loops, self.names = ["n", "k"], [], 0, 0
        # Most are small, which is quick, and shows a fault plainly.
        count, self.deepest = self.pick((1, 3), (2, 2), (2, 2), (2, 1), (3, 1), (3, 1), (4, 3))
        body = [line for _ in range(count) for line in self.statement(0)]
        self.source = "\n".join(
            [
                "import numpy as np",
                "def helper(v, i, x):",
                "    if i % 2:",
                "        v[i % len(v)] = x",
                "        return i + 1",
                "    return -i",
                "def program(a, b, m, w, n, k):",
                f"    s, c, d, found = np.{self.dtype.name}(1), a.copy(), {'b' if self.may_alias else 'b.copy()'}, []",
                *(f"    {line}" for line in body),
                f"    {self.returning()}",
            ]
        )

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *options):
        option = self.random.choice(options)
        return option() if callable(option) else option

    def name(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def returning(self):
        extra = self.pick("n", "s", self.vector, self.vector, self.mixed)
        return f"return s, n, k, c, d, found, {extra}"

    def small(self):
        return self.random.randint(-3, SIZE)

    def integer(self, depth=0):
        if depth > 1 or self.chance(0.7):
            return self.pick(lambda: str(self.small()), *self.integers, *self.integers)
        a, b = self.integer(depth + 1), self.integer(depth + 1)
        divisor = self.random.choice([2, 3, -2])
        options = [f"({a} {op} {b})" for op in "+-*&|^"] + [f"({a} // {divisor})", f"({a} % {divisor})"]
        return self.pick(*options, f"min({a}, {b})", f"max({a}, {b})", f"abs({a})", f"({a} >> 1)")

    def index(self):
        if self.is_risky and self.chance(0.2):
            return self.integer()
        return self.pick(f"{self.integer()} % {SIZE}", f"{self.integer()} % {SIZE} - {SIZE}", str(self.small() % SIZE))

    def ends(self):
        start, stop = (self.pick("", self.integer, lambda: str(self.small())) for _ in range(2))
        return f"{start}:{stop}:{self.pick('', '', '', '-1', '2', '-2')}"

    def vector(self):
        """A view of SIZE elements."""
        i = self.random.randrange(SIZE)
        return self.pick(*"abcdabcd", *self.views, f"m[{i}]", f"m[:, {i}]", f"m.T[{i}]", "a[::-1]", "c[::-1]")

    def element(self):
        return self.pick(
            lambda: f"{self.vector()}[{self.index()}]",
            lambda: f"{self.vector()}[{self.index()}]",
            lambda: f"m[{self.index()}, {self.index()}]",
            lambda: f"m.reshape(-1)[{self.index()} * 5]",
        )

    def mixed(self):
        """A number whose type the run decides."""
        chosen = f"({self.scalar(2)} if {self.condition(2)} else {self.pick('0', '3', 'k % 4', '2.0')})"
        return self.pick(chosen, f"{chosen} * 3", f"{chosen} + s", f"{chosen} + 1")

    def tame(self, value):
        """Of the program's dtype, and small enough to stay exact."""
        if self.dtype.kind == "c":
            return f"(({value}).real % 8 + ({value}).imag % 4 * 1j)"
        return f"(({value}) % 8)" if self.dtype.kind == "f" else value

    def combined(self, a, b):
        operators = {"b": "&|^", "i": ["+", "-", "*", "&", "^", "//", "%"], "f": "+-*", "c": "+-*"}
        return self.tame(f"({a} {self.random.choice(operators[self.dtype.kind.replace('u', 'i')])} {b})")

    def scalar(self, depth=0):
        if depth > 1 or self.chance(0.5):
            return self.pick("s", self.element, self.element)
        dtype = f"np.{self.dtype.name}"
        return self.pick(
            lambda: self.combined(self.scalar(depth + 1), self.scalar(depth + 1)),
            lambda: self.combined(self.scalar(depth + 1), self.scalar(depth + 1)),
            lambda: f"({self.scalar(depth + 1)} if {self.condition(depth + 1)} else {self.scalar(depth + 1)})",
            lambda: self.tame(f"{self.vector()}[{self.ends()}].sum(dtype={dtype})"),
            lambda: f"{dtype}({self.integer()} % 5)",
            lambda: f"{dtype}(({self.mixed()}).real > 3)",
            lambda: f"(w[{self.integer()} % {SIZE}].real > 2).astype({dtype})",
            lambda: self.tame(f"{self.vector()}[w.real > {self.small() % 5}].sum(dtype={dtype})"),
        )

    def array(self):
        return self.pick(
            lambda: self.combined(self.vector(), self.vector()),
            lambda: self.combined(self.vector(), self.scalar(1)),
            lambda: f"np.where(w.real > 1, {self.vector()}, {self.vector()})",
            lambda: f"np.roll({self.vector()}, {self.integer()})",
            lambda: f"{self.vector()}.copy()",
        )

    def condition(self, depth=0):
        if depth < 2 and self.chance(0.3):
            a, b = self.condition(depth + 1), self.condition(depth + 1)
            return self.pick(f"({a} and {b})", f"({a} or {b})", f"(not {a})")
        return self.pick(
            lambda: f"{self.integer()} {self.pick('<', '>', '==', '!=', '<=')} {self.integer()}",
            lambda: f"{self.scalar(2)}.real {self.pick('<', '>', '!=')} {self.scalar(2)}.real",
            lambda: f"0 <= {self.integer()} < {SIZE}",
        )

    def block(self, depth):
        views = list(self.views)
        lines = [line for _ in range(self.pick(1, 1, 2, 3)) for line in self.statement(depth + 1)]
        self.views = views
        return [f"    {line}" for line in lines]

    def loop(self, depth):
        i, integers, first = self.name("i"), list(self.integers), []
        head = self.pick(
            lambda: [f"for {i} in range({self.integer()} % 5):"],
            lambda: [f"for {i} in range({self.small()}, {self.integer()} % 7, {self.pick('1', '2', '-1')}):"],
            lambda: [f"for {i} in range({SIZE}):"],
            lambda: [f"for {i} in (1, 4):"],
            lambda: [f"for {i}, s in enumerate({self.vector()}[{self.ends()}]):"],
            lambda: first.append(f"    {i} += 1") or [f"{i} = 0", f"while {i} < 4 and {self.condition(1)}:"],
        )
        self.integers, self.loops = [*integers, i], self.loops + 1
        lines = head + first + self.block(depth)
        self.integers, self.loops = integers, self.loops - 1
        return lines + (["else:", *self.block(depth)] if self.chance(0.15) else [])

    def branch(self, depth):
        lines = [f"if {self.condition()}:", *self.block(depth)]
        if self.chance(0.4):
            jumps = ["break", "continue"] * 3 if self.loops else []
            lines.append(f"    {self.pick(*jumps, self.returning(), 'raise KeyError(k)')}")
        return lines + (["else:", *self.block(depth)] if self.chance(0.4) else [])

    def view(self):
        name = self.name("v")
        line = f"{name} = {self.pick(self.vector, lambda: f'm[{self.integer()} % {SIZE}]')}"
        self.views.append(name)
        return line

    def statement(self, depth):
        if depth < self.deepest and self.chance(0.4):
            return self.random.choice([self.loop, self.branch])(depth)
        ends, variable = self.ends(), self.random.choice("nk")
        aliases = "abcd" if self.may_alias else "cd"
        return [
            self.pick(
                lambda: f"{self.element()} = {self.scalar()}",
                lambda: f"{self.element()} = {self.scalar()}",
                lambda: f"s = {self.scalar()}",
                lambda: f"found.append({self.element()})",
                lambda: f"unused = {self.pick(self.element, self.element, lambda: f'm[{self.index()}]')}",
                lambda: f"s = {self.vector()}[[1, {self.index()}]][0]",
                lambda: f"{variable} = {self.integer()} % 11 - 3",
                lambda: f"{variable} = (k + 7 // {self.integer() if self.is_risky else 2}) % 9",
                lambda: f"{variable} = helper({self.vector()}, {self.integer()}, {self.scalar(1)}) % 7",
                lambda: f"{self.vector()}[{ends}] = {self.scalar(1)}",
                lambda: f"{self.vector()}[{ends}] = ({self.array()})[{ends}]",
                lambda: "{0}[1:] = {0}[:-1]".format(self.vector()),  # NumPy itself errs where the strides differ
                lambda: f"{self.vector()}[:] {'^' if self.dtype.kind == 'b' else '-'}= {self.array()}",
                lambda: f"{self.vector()}[w.real > {self.small() % 5}] = {self.scalar(1)}",
                lambda: f"{self.vector()}[[{self.index()}, 1]] = {self.scalar(1)}",
                lambda: f"m[{ends}, {self.index()}] = {self.scalar(1)}",
                lambda: f"{self.pick('c', 'd')} = {self.pick(self.array, self.array, *aliases)}",
                lambda: self.pick("c, d = d, c", *["a, b = b, a"] * self.may_alias),
                self.view,
            )
        ]

    def arguments(self, seed):
        """Fresh ones each time. They may be strided, and may overlap."""
        numbers = np.frombuffer(random.Random(f"{self.seed} {seed}").randbytes(SIZE * (SIZE + 4) + 2), np.uint8) % 8
        grid = numbers[2:].reshape(-1, SIZE)
        grid = grid % 2 == 0 if self.dtype.kind == "b" else grid.astype(self.dtype)
        m, a, b = grid[:SIZE].copy(), grid[SIZE : SIZE + 2].flatten(), grid[SIZE + 2].copy()
        layouts = [(a[::2], b, m.T), (a[:SIZE], a[2 : SIZE + 2], m), (m[1], m[:, 2], m), (b, b, m)]
        arrays = layouts[self.layout] if self.layout < len(layouts) else (a[:SIZE], b, m)
        return *arrays, numbers[-SIZE:].astype(self.other_dtype), int(numbers[0]) - 2, int(numbers[1])
