"""Tests the command as a user meets it. Usage: command_test.py GYRE WRITE_MODEL [UNITTEST_ARGUMENT...]"""

import json
import os
import pty
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import time
import unittest
import zipfile
from pathlib import Path

GYRE, WRITE_MODEL = (os.path.abspath(path) for path in sys.argv[1:3])
SCALE = "g (float[N, 2] x, int64 k) => (float[N, 2] y) { f = CastLike(k, x) y = Mul(x, f) }"
ENDLESS = """g (float x) => (float y) {
  y = Loop(none, none, x) <body = b (int64 i, bool c, float v) => (bool d, float w) { w = Cos(v) d = Identity(c) }>
}"""


def gyre(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([GYRE, *arguments], capture_output=True, text=True, timeout=120)


def write_model(path: str, graph: str, extra: str = "") -> None:
    Path(path).write_bytes(subprocess.check_output([WRITE_MODEL, graph, extra]))


def write_npy(path: str, shape: tuple[int, ...], *values: float) -> None:
    header = repr({"descr": "<f4", "fortran_order": False, "shape": shape}).encode() + b"\n"
    Path(path).write_bytes(
        b"\x93NUMPY\1\0" + struct.pack(f"<H{len(header)}s{len(values)}f", len(header), header, *values)
    )


def write_scalar_pb(path: str, value: float) -> None:
    Path(path).write_bytes(b"\x10\x01\x4a\x04" + struct.pack("<f", value))  # data_type: FLOAT, raw_data


class Command(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.mkdtemp()
        self.addCleanup(shutil.rmtree, folder)
        os.chdir(folder)
        write_model("scale.onnx", SCALE)
        write_npy("x=1.npy", (1, 2), 1.5, -2)

    def output_of(self, *arguments: str) -> str:
        result = gyre(*arguments)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return result.stdout

    def expect_error(self, cause: str, *arguments: str) -> str:
        result = gyre(*arguments)
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, r"\Agyre: .*\n\Z")
        self.assertIn(cause, result.stderr)
        return result.stdout

    def test_run_writes_its_outputs(self) -> None:
        for mode in ([], ["--eager"]):
            text = self.output_of("run", "--input", "x=x=1.npy", "scale.onnx", "--value=k=3", "--output-dir=a/b", *mode)
            self.assertIn("y: f32[1, 2]", text)
            self.assertTrue(Path("a/b/y.npy").read_bytes().endswith(struct.pack("<2f", 4.5, -6)))
            shutil.rmtree("a")

    def test_archives(self) -> None:
        with zipfile.ZipFile("in.npz", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write("x=1.npy", "x.npy")
        run = ["run", "scale.onnx", "--value", "k=3"]
        self.output_of(*run, "--inputs", "in.npz", "--outputs", "out.npz")
        with zipfile.ZipFile("out.npz") as archive:
            self.assertEqual(archive.namelist(), ["y.npy"])
            self.assertTrue(archive.read("y.npy").endswith(struct.pack("<2f", 4.5, -6)))
        self.assertIn("13.5", self.output_of(*run, "--input", "x=out.npz", "--outputs", "out.npz"))
        self.expect_error("no input 'y'", *run, "--inputs", "out.npz")
        self.expect_error("cannot read x=1.npy", *run, "--inputs", "x=1.npy")
        self.expect_error("cannot write", *run, "--inputs", "in.npz", "--outputs", "absent/out.npz")
        Path("bad.npz").write_bytes(Path("out.npz").read_bytes().replace(struct.pack("<f", 13.5), b"oops"))
        self.expect_error("CRC", *run, "--input", "x=bad.npz")

    def test_archives_with_unnamed_or_other_arrays(self) -> None:
        for path, names in [("unnamed.npz", ["arr_0"]), ("twice.npz", ["arr_0", "x"]), ("more.npz", ["x", "z"])]:
            with zipfile.ZipFile(path, "w") as archive:
                for name in names:
                    archive.write("scale.onnx" if name == "z" else "x=1.npy", f"{name}.npy")
        run = ["run", "scale.onnx", "--value", "k=3"]
        self.assertIn("4.5", self.output_of(*run, "--inputs", "unnamed.npz"))
        self.assertIn("4.5", self.output_of(*run, "--input", "x=more.npz"))
        self.expect_error("gives input 'x' twice", *run, "--inputs", "twice.npz")
        self.expect_error("cannot read 'z' from more.npz", *run, "--inputs", "more.npz")
        self.expect_error("holds only 'x', 'z'", "run", "scale.onnx", "--input", "k=more.npz")

    def test_a_wrong_dtype_comes_with_its_remedy(self) -> None:
        self.expect_error("save array.astype('int64')", "run", "scale.onnx", "--input", "k=x=1.npy")

    def test_output_names_stay_inside_the_folder(self) -> None:
        names = ["../up", os.path.abspath("root"), "a/b", "a_b", "..", "line\\nbreak\\000", "n" * 300, "n" * 301]
        extra = "".join(
            f"node {{ op_type: 'Neg' input: 'x' output: '{name}' }} output {{ name: '{name}' }}" for name in names
        )
        write_model("names.onnx", "g (float x) => (float y) { y = Abs(x) }", f"graph {{ {extra} }}")
        Path("out").mkdir()
        Path("out/y.npy").symlink_to("../linked.npy")
        before = set(os.listdir())
        text = self.output_of("run", "names.onnx", "--value", "x=1", "--output-dir", "out")
        self.assertEqual(set(os.listdir()), before)
        self.assertEqual(len(os.listdir("out")), len(names) + 1)
        self.assertEqual(text.count("\n"), len(names) + 1)
        self.assertIn("a_b: f32[] -1", text)
        self.assertRegex(text, r"a_b: .* out/a_b.npy")

    def test_each_error_is_one_line(self) -> None:
        write_npy("wide.npy", (1, 3), 1, 2, 3)
        run = ["run", "scale.onnx", "--value", "k=1"]
        self.expect_error("'x', which is f32[N, 2], is missing", *run)
        self.expect_error("is f32[1, 3], but the model takes f32[N, 2]", *run, "--input", "x=wide.npy")
        self.expect_error("no input 'z'", *run, "--input", "z=wide.npy")
        self.expect_error("not a .npy file", *run, "--input", "x=scale.onnx")
        self.expect_error("lacks the input's name", *run, "--input", "wide.npy")
        self.expect_error("names 'k' twice", *run, "--value", "k=2")
        self.expect_error("cannot make the folder", *run, "--value", "x=1", "--output-dir", "wide.npy/out")
        self.expect_error("cannot hold '1.5'", "run", "scale.onnx", "--value", "k=1.5")
        for number in ("1e50", "-1e999"):
            self.expect_error(f"cannot hold '{number}'", *run, "--value", f"x={number}")
        self.assertIn("-inf", self.output_of(*run, "--value", "x=-inf"))
        self.expect_error("is not a shape", "bench", "scale.onnx", "--shape", "x=1x-2")
        self.expect_error("made up 'x' as f32[3]", "bench", "scale.onnx", "--shape", "x=3")
        self.expect_error("not an ONNX model", "show", "wide.npy")
        self.expect_error("No such file", "show", "two\nlines.onnx")
        self.expect_error("holds no test case", "test", ".")
        self.expect_error("--help", "run")
        self.expect_error("--help")

    def test_bench_makes_up_inputs(self) -> None:
        figures = json.loads(self.output_of("bench", "scale.onnx", "--shape", "x=100x2", "--json"))
        for name in ["load_ms", "compile_ms", "compiled_us", "eager_us"]:
            self.assertGreater(figures[name], 0)
        self.assertEqual((figures["native"], figures["max_abs_difference"]), (True, 0))
        write_model("add.onnx", "g (float[N] a, float[N] b) => (float[N] y) { y = MatMul(a, b) }")
        self.assertIn("b: f32[5]", self.output_of("bench", "add.onnx", "--shape", "a=5"))

    def test_show(self) -> None:
        self.assertRegex(self.output_of("show", "scale.onnx"), r"(?s)x: f32\[N, 2\].*k: i64\[\].*y: .*Mul: 1")
        self.assertIn("mul", self.output_of("show", "scale.onnx", "--graph"))
        self.assertRegex(self.output_of("show", "scale.onnx", "--dot"), r"\Adigraph")
        self.assertIn("ret", self.output_of("show", "scale.onnx", "--asm"))

    def write_cases(self) -> None:
        for name, operator, wanted in [
            ("right", "Neg", -2),
            ("wrong", "Neg", -2.01),
            ("beyond", "StringNormalizer", 0),
        ]:
            Path(f"cases/{name}/test_data_set_0").mkdir(parents=True)
            write_model(f"cases/{name}/model.onnx", f"g (float x) => (float y) {{ y = {operator}(x) }}")
            write_scalar_pb(f"cases/{name}/test_data_set_0/input_0.pb", 2)
            write_scalar_pb(f"cases/{name}/test_data_set_0/output_0.pb", wanted)

    def test_test_counts(self) -> None:
        self.write_cases()
        text = self.expect_error("1 of 3 cases failed", "test", "cases")
        self.assertRegex(text, r"\Afailed cases/wrong: .*'y' has -2.*\n1 passed, 1 failed, 1 unsupported\n")
        self.assertEqual(self.output_of("test", "cases/right", "cases/beyond"), "1 passed, 0 failed, 1 unsupported\n")
        self.assertIn("2 passed", self.output_of("test", "cases", "--rtol", "0.01"))

    def test_test_shows_progress_on_a_terminal(self) -> None:
        self.write_cases()
        screen, terminal = pty.openpty()
        subprocess.run([GYRE, "test", "cases/right"], stdout=subprocess.DEVNULL, stderr=terminal, check=True)
        self.assertIn(b"[1/1] right", os.read(screen, 1000))

    def test_ctrl_c_stops_an_endless_loop(self) -> None:
        write_model("endless.onnx", ENDLESS)
        for mode in ([], ["--eager"]):
            command = [GYRE, "run", "endless.onnx", "--value", "x=1", *mode]
            with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
                while process.poll() is None and len(os.listdir(f"/proc/{process.pid}/task")) < 2:
                    time.sleep(0.01)  # until it waits for the signal
                time.sleep(0.2)
                process.send_signal(signal.SIGINT)
                self.assertEqual(process.communicate(timeout=60)[1], "gyre: interrupted\n")
                self.assertEqual(process.returncode, 130)


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[3:]])
