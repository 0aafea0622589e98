"""The examples, and the Python in the docs."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(script, folder):
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, cwd=folder, timeout=400)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_demo(tmp_path):
    assert "times as fast" in run(ROOT / "examples/demo.py", tmp_path)


def test_the_fit(tmp_path):
    assert "rates [0.6 0.1]" in run(ROOT / "examples/fit_epidemic.py", tmp_path)


def test_dask_ships_a_function_to_two_processes(tmp_path):
    assert "100% agree" in run(ROOT / "examples/dask_chunks.py", tmp_path)


def test_a_shipped_function_brings_its_source(tmp_path):
    sender, receiver = tmp_path / "sender.py", tmp_path / "receiver.py"
    sender.write_text(
        "import cloudpickle, gyre\n"
        "def helper(x):\n    return x + 1\n"
        "@gyre.jit\ndef shipped(x):\n    return 2 * helper(x)\n"
        "open('shipped', 'wb').write(cloudpickle.dumps(shipped))\n"
    )
    receiver.write_text("import pickle\nprint(pickle.load(open('shipped', 'rb'))(3))\n")
    run(sender, tmp_path)
    sender.unlink()
    assert run(receiver, tmp_path) == "8\n"


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_docs_run(page, tmp_path):
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    assert blocks
    (tmp_path / "page.py").write_text("\n".join(blocks))
    run(tmp_path / "page.py", tmp_path)


def test_the_docs_list_what_has_a_rule():
    sys.path.insert(0, str(ROOT / "tools"))
    import list_python_rules

    assert list_python_rules.table() in (ROOT / "docs/python.md").read_text(), "run tools/list_python_rules.py"
