"""The workloads for which PyTorch has a hand-tuned kernel: oneDNN's LSTM, index_select and embedding_bag."""

import os

import torch
from common import Array, Run
from torch import Tensor

torch.set_num_threads(len(os.sched_getaffinity(0)))
torch.set_grad_enabled(False)


def lstm(x: Tensor, w: Tensor, u: Tensor, b: Tensor) -> Run:
    net = torch.nn.LSTM(len(w), len(u)).eval()
    net.load_state_dict({"weight_ih_l0": w.T, "weight_hh_l0": u.T, "bias_ih_l0": b, "bias_hh_l0": 0 * b})
    return lambda: net(x)[0]


def prepare(name: str, inputs: list[Array]) -> Run | None:
    tensors = [torch.from_numpy(array) for array in inputs]
    match name, tensors:
        case (("lstm_stream" | "lstm_batch"), _):
            return lstm(*tensors)
        case "gather_rows", [data, indices]:
            rows = indices[:, 0].contiguous()
            return lambda: data.index_select(0, rows)
        case "embedding_bag", [table, indices]:
            return lambda: torch.nn.functional.embedding_bag(indices, table, mode="sum")
    return None
