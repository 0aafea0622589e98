"""Random programs that pass lists, lists of lists and dicts between variables, through branches and loops."""

import random

_STATEMENTS = """
L.append(N)
L.append(N)
L.insert(0, N)
L += [N, N]
L = L
L = []
L = [N]
L = L[:]
L = L[1:]
L = (L + L)[:9]
L = [x + 1 for x in L if x != N]
L = sorted(L)
L, L = L, L
L.reverse()
del L[:1]
if L: s += L.pop()
if L: s += L.pop(0)
if L: L[N % 2 - 1] = N
s += sum(L) + len(L)
s += int(np.array(L).size)
s += N in L
s += L == L
s += L is L
s += sum(x * y for x, y in zip(L, reversed(L)))
rows.append(L)
rows.append(L[:])
rows[N % len(rows)].append(N)
rows[N % len(rows)] = L
L = rows[N % len(rows)]
rows = rows[-3:]
table[N] = N
s += table.pop(N, 3)
s += table.get(N, 1)
s += sum(key * value for key, value in table.items())
table = {key: value + 1 for key, value in table.items()}
""".strip().split("\n")
_HEADS = ["if N % 2:", "if N > 2:", "for i in range(34):", "for i in range(N % 4):", "for i in range(2):"]
_NUMBERS = ["i", "1", "s % 5", "int(keys[i])", "int(keys[(s + i) % 40])"]


def write(seed):
    rng = random.Random(seed)
    statements = rng.sample(_STATEMENTS, 7)

    def filled(text):
        return "".join(rng.choice("ab") if c == "L" else f"({rng.choice(_NUMBERS)})" if c == "N" else c for c in text)

    def block(depth, in_loop):
        lines = []
        for _ in range(rng.randint(1, 3) if depth else 3):
            if depth < 2 and rng.random() < 0.6 - 0.2 * depth:
                head = rng.choice(_HEADS)
                lines += [filled(head), *block(depth + 1, in_loop or "for" in head)]
                lines += ["else:", *block(depth + 1, in_loop)] if "if" in head and rng.random() < 0.4 else []
            elif in_loop and rng.random() < 0.1:
                lines.append(filled(f"if N == 3: {rng.choice(['break', 'continue'])}"))
            else:
                lines.append(filled(rng.choice(statements)))
        return ["    " + line for line in lines]

    start = "    a, b, rows, table, s, i = [], [1, 2], [[0]], {}, 0, 0"
    return "\n".join(["def program(keys):", start, *block(0, False), "    return a, b, rows, table, s, a is b", ""])
