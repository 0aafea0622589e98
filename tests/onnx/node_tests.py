"""Runs ONNX's node tests, eagerly and compiled. Usage: node_tests.py GYRE FOLDER

None may fail, and one may be refused only for something that lies outside the scope that docs/onnx.md states.
"""

import re
import subprocess
import sys
from pathlib import Path

OUT_OF_SCOPE = re.compile(
    r"operator '(?P<operator>.*)'"
    r"|sequences|optionals|attributes of type TYPE_PROTO|(BatchNormalization|Dropout) in training mode"
    r"|the capped scores of Attention before opset 25"
    r"|(string|complex\d+|float[48]\w+|u?int[24]|type \d+) tensors"
    r"|\w+ in opset [0-8]"
)
DRAWN_BY_NUMPY = re.compile(r"/test_bernoulli\w*(:|$)")  # their expected outputs are one generator's draws
ROUNDED_BY_NUMPY = re.compile(r"failed (.*/test_dft_inverse\w*):")  # they expect 1.9e-7 where the exact result is 0
# Older releases of ONNX spread these over a size that is not whole. The values here are those of ONNX 1.24.
CORRECTED_SINCE = re.compile(
    r"failed .*/test_resize_downsample_scales_\w+_align_corners: .* has (4.0|2.5) at element 1,"
)


def documented_operators() -> set[str]:
    page = (Path(__file__).parents[2] / "docs/onnx.md").read_text()
    return set(page.split("## Operators")[1].split("```")[1].split())


def main() -> None:
    gyre, folder = sys.argv[1:]
    result = subprocess.run([gyre, "test", "--verbose", folder], stdout=subprocess.PIPE, text=True)
    *lines, counts = result.stdout.splitlines()
    in_scope = documented_operators()

    def is_excused(line: str) -> bool:
        if noisy := ROUNDED_BY_NUMPY.match(line):
            return subprocess.run([gyre, "test", "--atol=1e-6", noisy[1]], stdout=subprocess.DEVNULL).returncode == 0
        if CORRECTED_SINCE.match(line):
            return True
        reasons = line.partition("Gyre does not support ")[2].split(", ")
        return line.startswith("unsupported") and all(
            (match := OUT_OF_SCOPE.fullmatch(each)) and match["operator"] not in in_scope for each in reasons
        )

    judged = [line for line in lines if not DRAWN_BY_NUMPY.search(line)]
    wrong = [line for line in judged if not line.startswith("passed") and not is_excused(line)]
    print(*wrong, counts, f"{len(lines) - len(judged)} random cases are not judged", sep="\n")
    sys.exit(1 if wrong or not re.fullmatch(r"[1-9]\d* passed, .*", counts) else 0)


if __name__ == "__main__":
    main()
