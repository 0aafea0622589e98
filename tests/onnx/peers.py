"""Checks Gyre against ONNX's checker, ONNX Runtime, PyTorch's exporter and NumPy. Usage: peers.py BUILD [NAME...]"""

import io
import os
import subprocess
import sys
import tempfile
import unittest
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from numpy.typing import NDArray
from onnx import helper
from torch import Tensor

Array = NDArray[Any]
BUILD = Path(sys.argv[1]).resolve()
GYRE = BUILD / "cli/gyre"


def session_of(model: bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options)


def run_gyre(model: bytes, feeds: dict[str, Array], *flags: str) -> dict[str, Array]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.onnx").write_bytes(model)
        for name, array in feeds.items():
            np.save(Path(folder, f"{name}.npy"), array)
        inputs = [f"--input={name}={name}.npy" for name in feeds]
        command = [str(GYRE), "run", "model.onnx", "--output-dir=out", *inputs, *flags]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        return {path.stem: np.load(path) for path in Path(folder, "out").iterdir()}


def expect_close(got: Array, wanted: Array, tolerance: float, name: str) -> None:
    if wanted.dtype.kind == "f":
        np.testing.assert_allclose(got, wanted, rtol=tolerance, atol=tolerance, err_msg=name, strict=True)
    else:
        np.testing.assert_array_equal(got, wanted, err_msg=name, strict=True)


def expect_agreement(model: bytes, feeds: dict[str, Array]) -> None:
    session = session_of(model)
    for flags in ([], ["--eager"]):
        got = run_gyre(model, feeds, *flags)
        for port, wanted in zip(session.get_outputs(), session.run(None, feeds), strict=True):
            expect_close(got[port.name], wanted, 2e-5, f"{port.name} {flags}")


def feeds_of(call: tuple[Tensor, ...]) -> dict[str, Array]:
    return {f"in{i}": x.numpy() for i, x in enumerate(call)}


def export(module: Any, *calls: tuple[Tensor, ...], opset: int = 17) -> bytes:
    """Exports for the first call, with the sizes that differ in the last one left open."""
    names = list(feeds_of(calls[0]))
    varying = {
        name: {axis: f"{name}_{axis}" for axis in range(a.dim()) if a.shape[axis] != b.shape[axis]}
        for name, a, b in zip(names, calls[0], calls[-1], strict=True)
    }
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module, calls[0], file, input_names=names, dynamic_axes=varying, opset_version=opset, dynamo=False
        )
    return file.getvalue()


def expect_export_agrees(module: Any, *calls: tuple[Tensor, ...], opset: int = 17) -> None:
    model = export(module, *calls, opset=opset)
    for call in calls:
        expect_agreement(model, feeds_of(call))


def module_of(function: Any, **parts: Any) -> Any:
    module = type("Model", (torch.nn.Module,), {"forward": function})()
    for name, part in parts.items():
        setattr(module, name, part)
    return module.eval()


def counted(self: Any, x: Tensor, n: Tensor) -> Tensor:
    for i in range(int(n)):
        x = torch.tanh(x + i)
    return x


def until_small(self: Any, x: Tensor) -> tuple[Tensor, Tensor]:
    steps = torch.zeros(1)
    while bool(x.abs().max() > 0.01):
        x = x / 2 if bool(x.sum() > 0) else -x / 3
        steps = steps + 1
    return x, steps


def row_by_row(self: Any, xs: Tensor, w: Tensor) -> Tensor:
    h = torch.zeros(xs.size(1))
    out = torch.zeros_like(xs)
    for t in range(xs.size(0)):
        h = torch.tanh(xs[t] + w @ h)
        out[t] = h
    return out


def growing(self: Any, x: Tensor, n: Tensor) -> Tensor:
    for i in range(int(n)):
        x = torch.cat([x, x[i : i + 2].sum(0, keepdim=True)])
    return x


def packed(self: Any, x: Tensor, lengths: Tensor) -> Tensor:
    rnn = torch.nn.utils.rnn
    return rnn.pad_packed_sequence(self.cell(rnn.pack_padded_sequence(x, lengths))[0])[0]


def decode_greedily(self: Any, token: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
    tokens = token
    while tokens.size(0) < 20 and bool(token != 0):
        h = self.cell(self.table(token).unsqueeze(0), h)[1]
        token = self.head(h[0]).argmax(1)
        tokens = torch.cat([tokens, token])
    return tokens, h


class Peers(unittest.TestCase):
    def setUp(self) -> None:
        torch.manual_seed(0)

    def test_pytorch_recurrences(self) -> None:
        deep: dict[str, Any] = {"num_layers": 2, "bidirectional": True, "batch_first": True}
        for kind in [torch.nn.LSTM, torch.nn.GRU, torch.nn.RNN]:
            for options, opset in [({}, 11), ({"bias": False}, 20), (deep, 17)]:
                with self.subTest(kind=kind.__name__, options=options):
                    calls = (torch.randn(7, 1, 5),), (torch.randn(30, 3, 5),)
                    expect_export_agrees(kind(5, 12, **options), *calls, opset=opset)
            with self.subTest(kind=kind.__name__, packed=True):
                module = module_of(packed, cell=kind(5, 12, bidirectional=True))
                expect_export_agrees(module, (torch.randn(6, 3, 5), torch.tensor([6, 4, 1])))

    def test_pytorch_scripted_loops(self) -> None:
        number, x = torch.tensor, torch.randn(4)
        cases: list[tuple[Any, list[tuple[Tensor, ...]]]] = [
            (counted, [(x, number(5)), (x, number(0)), (torch.randn(9), number(40))]),
            (until_small, [(x,), (x * 0,), (torch.randn(9) * 1000,)]),
            (row_by_row, [(torch.randn(rows, 4), torch.randn(4, 4) / 3) for rows in [3, 50]]),
            (growing, [(x, number(3)), (x, number(0)), (x, number(30))]),
        ]
        for function, calls in cases:
            with self.subTest(function.__name__):
                expect_export_agrees(torch.jit.script(module_of(function)), *calls)

    def test_pytorch_loop_that_reads_a_growing_shape(self) -> None:
        """PyTorch is the reference. The export declares `tokens` of one element, and ONNX Runtime never stops."""
        cell = torch.jit.trace(torch.nn.GRU(8, 8), (torch.randn(1, 1, 8), torch.randn(1, 1, 8)))
        module = module_of(decode_greedily, cell=cell, table=torch.nn.Embedding(30, 8), head=torch.nn.Linear(8, 30))
        calls = [(torch.tensor([token]), torch.randn(1, 1, 8)) for token in [3, 0, 7]]
        model = export(torch.jit.script(module), *calls)
        for call in calls:
            got = run_gyre(model, feeds_of(call))
            for port, wanted in zip(onnx.load_from_string(model).graph.output, module(*call), strict=True):
                expect_close(got[port.name], wanted.detach().numpy(), 2e-5, port.name)

    def test_pytorch_layers(self) -> None:
        nn = torch.nn
        convolutions = nn.Sequential(
            nn.Conv2d(4, 6, 3, stride=2, padding=1, groups=2),
            nn.PReLU(6),
            nn.BatchNorm2d(6),
            nn.Conv2d(6, 6, (3, 2), dilation=2, groups=6, padding=2, padding_mode="reflect"),
            nn.GELU(),
        )
        expect_export_agrees(convolutions, (torch.randn(1, 4, 9, 9),), (torch.randn(2, 4, 12, 11),), opset=20)
        expect_export_agrees(nn.Conv3d(2, 3, 2, padding=1), (torch.randn(1, 2, 3, 4, 5),))
        encoder = module_of(lambda self, x: self.layer(x), layer=nn.TransformerEncoderLayer(16, 4, 32))
        expect_export_agrees(encoder, (torch.randn(5, 2, 16),))

    def test_pytorch_signal_layers(self) -> None:
        nn = torch.nn
        layers = nn.Sequential(
            nn.ConvTranspose1d(4, 6, 5, stride=3, padding=2, output_padding=1, groups=2, dilation=2),
            nn.SELU(),
            nn.MaxPool1d(3, 2, padding=1, dilation=2, ceil_mode=True),
            nn.GroupNorm(2, 6),
            nn.Hardswish(),
            nn.AvgPool1d(3, 2, padding=1, ceil_mode=True),
        )
        expect_export_agrees(layers, (torch.randn(1, 4, 20),), (torch.randn(2, 4, 33),), opset=19)
        volume = nn.ConvTranspose3d(4, 2, (2, 3, 1), stride=(2, 1, 3), padding=(0, 1, 0), groups=2)
        expect_export_agrees(volume, (torch.randn(2, 4, 2, 3, 4),))
        spectrum = module_of(lambda _, x: torch.stft(x, 30, 7, window=torch.hann_window(30), return_complex=False))
        expect_export_agrees(spectrum, (torch.randn(2, 100) / 10,))

    def test_pytorch_functions(self) -> None:
        f, image, grid = torch.nn.functional, torch.randn(2, 4, 7, 10), torch.rand(2, 3, 5, 2) * 2.6 - 1.3
        functions: list[Any] = [
            lambda x: f.interpolate(x, scale_factor=(3, 0.7)),
            lambda x: f.interpolate(x, size=(21, 6)),
            lambda x: f.interpolate(x, scale_factor=1.5, mode="bilinear"),
            lambda x: f.interpolate(x, size=(5, 13), mode="bicubic", align_corners=True),
            lambda x: f.grid_sample(x, grid, align_corners=False, padding_mode="reflection"),
            lambda x: f.grid_sample(x, grid, "nearest", "border", align_corners=True),
            lambda x: f.grid_sample(x, grid, "bicubic", align_corners=False),
            lambda x: f.pixel_shuffle(x, 2),
            lambda x: f.max_pool2d(x.round(), 3, 2, 1, return_indices=True),
            lambda x: (x.topk(3, 2), x.round().topk(2, largest=False)),
            lambda x: (x[x > 1], torch.nonzero(x > 2), x.masked_scatter(x < 0, x * 2)),
            lambda x: torch.unique(x.round(), return_inverse=True, return_counts=True),
            lambda x: (torch.acos(x.tanh() / 2), f.celu(x, 2.0), f.normalize(x)),
        ]
        for number, function in enumerate(functions):
            with self.subTest(number):
                expect_export_agrees(module_of(lambda self, x: self.body(x), body=function), (image,))

    def test_function_defaults_and_overloads(self) -> None:
        model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 18, "my": 1]>
            g (float[2] x) => (a, b, c) { a = my.F(x) b = my.F<k = 3.0>(x) c = my.F:other(x) }
            <domain: "my", opset_import: ["": 18]> F <k: float = 2.0> (v) => (r) { r = LeakyRelu<alpha: float = @k>(v) }
            <domain: "my", overload: "other", opset_import: ["": 18]> F (v) => (r) { r = Neg(v) }""")
        got = run_gyre(model.SerializeToString(), {"x": np.array([-1, 1], "f4")})
        self.assertEqual([got[name].tolist() for name in "abc"], [[-2, 1], [-3, 1], [1, -1]])

    def test_recurrent_attributes(self) -> None:
        random = np.random.default_rng(0)
        exotic = {"activation_alpha": [0.3, 0.2], "activation_beta": [0.4]}
        cases: list[tuple[str, int, dict[str, Any]]] = [
            ("LSTM", 4, {"direction": "bidirectional", "clip": 0.7}),
            ("LSTM", 4, {"direction": "reverse", "input_forget": 1}),
            ("LSTM", 4, {"activations": ["HardSigmoid", "LeakyRelu", "Softsign"], **exotic}),
            ("GRU", 3, {"direction": "bidirectional", "linear_before_reset": 1, "clip": 0.7}),
            ("GRU", 3, {"direction": "reverse", "activations": ["HardSigmoid", "Elu"], **exotic}),
            ("RNN", 1, {"direction": "reverse", "clip": 0.7}),
        ]
        for operator, gates, attributes in cases:
            ways = 2 if attributes.get("direction") == "bidirectional" else 1
            width, state = gates * 4, (ways, 3, 4)
            shapes = {"x": (5, 3, 2), "w": (ways, width, 2), "r": (ways, width, 4), "b": (ways, 2 * width), "n": (3,)}
            shapes |= {"h": state, "c": state, "p": (ways, 12)} if operator == "LSTM" else {"h": state}
            feeds: dict[str, Array] = {name: random.normal(size=shape).astype("f4") for name, shape in shapes.items()}
            feeds["n"] = np.array([5, 2, 1], "i4")
            outputs = ["y", "last_h", "last_c"][: 3 if operator == "LSTM" else 2]
            node = helper.make_node(operator, list(feeds), outputs, hidden_size=4, **attributes)
            with self.subTest(operator, attributes=attributes):
                expect_agreement(model_of(node, feeds), feeds)

    def test_numpy_files(self) -> None:
        for code in ["<f4", ">f8", ">i4", "<i8", "?", "i1", "u1", ">i2", "<u2", ">f2"]:
            cube = np.arange(24).reshape(2, 3, 4).astype(code)
            for array in [cube, np.asfortranarray(cube), cube[:, :0], np.array(1, code)]:
                wanted = array.astype(array.dtype.newbyteorder("="))
                model = model_of(helper.make_node("Identity", ["x"], ["y"]), {"x": wanted})
                expect_close(run_gyre(model, {"x": array})["y"], wanted, 0, code)

    def test_node_tests_of_later_opsets(self) -> None:
        folder = Path(onnx.__file__).parent / "backend/test/data/node"
        subprocess.run([sys.executable, Path(__file__).with_name("node_tests.py"), GYRE, folder], check=True)

    def test_saved_functions(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            environment = {**os.environ, "GYRE_KEEP_FILES": folder}
            subprocess.run([BUILD / "tests/onnx/test_onnx", "--minimal"], env=environment, check=True)
            cases = sorted(Path(folder).glob("saved_*"))
            self.assertTrue(cases)
            for case in cases:
                with self.subTest(case.name):
                    onnx.checker.check_model(case / "model.onnx", full_check=True)
                    session = session_of((case / "model.onnx").read_bytes())
                    feeds = {port.name: np.load(case / f"{port.name}.npy") for port in session.get_inputs()}
                    for path in case.glob("output_*.npy"):
                        tolerance = 1e-5 if case.name.startswith("saved_line") else 1e-3
                        got, wanted = session.run([path.stem], feeds)[0], np.load(path)
                        if "mandelbrot" in case.name:  # its border flips with the rounding of fused multiply-adds
                            self.assertGreater(np.mean(got == wanted), 0.995)
                        else:
                            expect_close(got, wanted, tolerance, path.stem)
            print(f"{len(cases)} saved functions")


def model_of(node: Any, feeds: dict[str, Array]) -> bytes:
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in feeds.items()
    ]
    graph = helper.make_graph([node], "g", inputs, [helper.make_empty_tensor_value_info(name) for name in node.output])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[2:]])
