"""The workloads for which ONNX Runtime has a hand-tuned kernel: LSTM and GatherND."""

import os

import numpy as np
import onnxruntime
from common import Array, Run
from onnx import NodeProto, helper, numpy_helper


def run_node(node: NodeProto, feeds: dict[str, Array], weights: dict[str, Array]) -> Run:
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in feeds.items()
    ]
    constants = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    graph = helper.make_graph([node], "g", inputs, [helper.make_empty_tensor_value_info("y")], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda: session.run(None, feeds)[0]


def in_onnx_order(gates: Array) -> Array:
    i, f, g, o = np.split(gates, 4, axis=-1)
    return np.concatenate([i, o, f, g], -1).T[None].copy()


def prepare(name: str, inputs: list[Array]) -> Run | None:
    match name, inputs:
        case (("lstm_stream" | "lstm_batch"), [x, w, u, b]):
            node = helper.make_node("LSTM", ["x", "w", "u", "b"], ["y"], hidden_size=len(u))
            biases = np.concatenate([in_onnx_order(b), 0 * in_onnx_order(b)], 1)
            run = run_node(node, {"x": x}, {"w": in_onnx_order(w), "u": in_onnx_order(u), "b": biases})
            return lambda: run()[:, 0]
        case (("gather_points" | "gather_rows"), [data, indices]):
            node = helper.make_node("GatherND", ["data", "indices"], ["y"])
            return run_node(node, {"data": data, "indices": indices.astype(np.int64)}, {})
    return None
