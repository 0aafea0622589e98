"""Compiles and runs the C++ blocks of Markdown pages. Usage: run_docs.py PAGE... -- COMPILER_FLAG...

A ```cpp block that defines main() is a program of its own. A page's other blocks are statements, which go in order into
nested scopes of one main(), so that a block sees and may redeclare the names of those before it. A block that follows
the line <!-- compile only --> is not run, and keeps its names to itself. Blocks fenced as ```c++ are left alone.
"""

import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

BLOCK = re.compile(r"^(?P<compile_only><!-- compile only -->\n+)?```cpp\n(?P<code>.*?)^```", re.MULTILINE | re.DOTALL)
INCLUDE = re.compile(r"^#include.*", re.MULTILINE)
PRELUDE = "#include <gyre/gyre.h>\n#include <iostream>\n"


@dataclass
class Program:
    page: Path
    source: str
    runs: bool = True


def programs_of(page: Path) -> list[Program]:
    text = page.read_text()
    programs, includes, statements, open_scopes = [], [], [], 0
    for block in BLOCK.finditer(text):
        line = text.count("\n", 0, block.start("code")) + 1
        code = f'#line {line} "{page}"\n{block["code"]}'
        if "int main(" in code:
            programs.append(Program(page, code, runs=not block["compile_only"]))
            continue
        includes += INCLUDE.findall(code)
        code = INCLUDE.sub("", code)
        if block["compile_only"]:
            statements.append(f"if (false) {{\n{code}}}\n")
        else:
            statements.append(f"{{\n{code}")
            open_scopes += 1
    if statements:
        main = "int main() {\n" + "".join(statements) + "}" * (open_scopes + 1)
        programs.append(Program(page, PRELUDE + "\n".join([*includes, "using namespace gyre;", main])))
    return programs


def passes(program: Program, flags: list[str]) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "page.cc").write_text(program.source)
        commands = [["g++", "-std=c++20", "page.cc", *flags, "-o", "page"]]
        if program.runs:
            commands.append(["./page"])
        for command in commands:
            result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
            if result.returncode != 0:
                print(f"{program.page}: {command[0]} failed with status {result.returncode}\n{result.stderr}")
                return False
    return True


def main() -> None:
    split = sys.argv.index("--")
    programs = [program for page in sys.argv[1:split] for program in programs_of(Path(page))]
    if not programs:
        sys.exit("found no C++ block")
    with ThreadPoolExecutor(int(os.environ.get("JOBS", 0)) or os.cpu_count()) as pool:
        results = list(pool.map(lambda program: passes(program, sys.argv[split + 1 :]), programs))
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
