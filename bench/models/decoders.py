"""Transformer decoders with growing caches, exported from PyTorch one step at a time, and wrapped in an ONNX Loop.

A step takes a token, the caches and then any inputs that stay the same. It gives the next token and the longer caches.
"""

import io
import warnings
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import helper
from torch import Tensor, nn

Exported = tuple[Any, list[NDArray[Any]]]  # a model and its inputs
CACHE_AXIS = 2  # of [batch, heads, tokens, head size]


def export_step(forward: Any, weights: Any, token: int, caches: list[Tensor], fixed: list[Tensor]) -> Exported:
    """`caches` are examples. The inputs that come with the model hold empty ones."""
    module = type("Step", (nn.Module,), {"forward": lambda _, *inputs: forward(*inputs)})()
    module.weights = weights
    past, present = ([f"{stem}_{i}" for i in range(len(caches))] for stem in ("past", "present"))
    start, file = torch.tensor([[token]]), io.BytesIO()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            module.eval(),
            (start, *caches, *fixed),
            file,
            input_names=["token", *past, *(f"fixed_{i}" for i in range(len(fixed)))],
            output_names=["next", *present],
            dynamic_axes={name: {CACHE_AXIS: name.split("_")[0]} for name in past + present},
            opset_version=17,
            dynamo=False,
        )
    inputs = [start, *(cache[:, :, :0] for cache in caches), *fixed]
    return onnx.load_from_string(file.getvalue()), [x.contiguous().numpy() for x in inputs]


def in_loop(step: Exported, count: int) -> Exported:
    """A model that takes `count` steps, and gives every token and the last of the caches."""
    model, inputs = step
    graph = model.graph
    carried, port, types = len(graph.output), helper.make_tensor_value_info, onnx.TensorProto
    body = helper.make_graph(
        [*graph.node, helper.make_node("Identity", ["on"], ["more"]), helper.make_node("Identity", ["next"], ["row"])],
        "step",
        [port("trip", types.INT64, []), port("on", types.BOOL, []), *graph.input[:carried]],
        [port("more", types.BOOL, []), *graph.output, port("row", types.INT64, [1, 1])],
        graph.initializer,
    )
    firsts = [onnx.ValueInfoProto(name=f"first_{each.name}", type=each.type) for each in graph.input[:carried]]
    lasts = [f"last_{each.name}" for each in graph.output]
    loop = helper.make_node("Loop", ["count", "", *(each.name for each in firsts)], [*lasts, "tokens"], body=body)
    whole = helper.make_graph(
        [loop],
        "decode",
        [*firsts, *graph.input[carried:], port("count", types.INT64, [])],
        [port("tokens", types.INT64, None), port(lasts[-1], types.FLOAT, None)],
    )
    looped = helper.make_model(whole, opset_imports=model.opset_import, ir_version=model.ir_version)
    return looped, [*inputs, np.array(count)]


def small(layers: int = 2, width: int = 64, heads: int = 4, words: int = 256) -> Exported:
    torch.manual_seed(0)
    blocks = [
        nn.ModuleList(
            [
                nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width)),
                nn.Linear(width, width),
                nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)),
            ]
        )
        for _ in range(layers)
    ]
    table, places = nn.Embedding(words, width), nn.Embedding(1024, width)
    head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, words))

    def forward(token: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        seen = past[0].size(CACHE_AXIS)
        x = table(token) + places(torch.arange(seen, seen + token.size(1)))
        present: list[Tensor] = []
        for i, (project, merge, feed) in enumerate(blocks):
            q, k, v = (part.view(1, -1, heads, width // heads).transpose(1, 2) for part in project(x).split(width, 2))
            k, v = torch.cat([past[2 * i], k], CACHE_AXIS), torch.cat([past[2 * i + 1], v], CACHE_AXIS)
            present += [k, v]
            attention = torch.softmax(q @ k.transpose(2, 3) * (width // heads) ** -0.5, -1)
            x = x + merge((attention @ v).transpose(1, 2).reshape(1, -1, width))
            x = x + feed(x)
        return head(x).argmax(-1), *present

    caches = [torch.randn(1, heads, 3, width // heads) for _ in range(2 * layers)]
    return export_step(forward, nn.ModuleList([*blocks, table, places, head]), 1, caches, [])


def cache_of(tensors: tuple[Tensor, ...]) -> Any:
    """From the keys and the values of each layer in turn."""
    from transformers import DynamicCache

    cache = DynamicCache()
    for layer in range(len(tensors) // 2):
        keys, values = tensors[2 * layer : 2 * layer + 2]
        cache.update(keys, values, layer)
        cache.layers[layer].keys, cache.layers[layer].values = keys, values
    return cache


def tensors_of(cache: Any) -> list[Tensor]:
    return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]


def position_and_mask(past: Tensor) -> tuple[Tensor, Tensor]:
    seen = past.size(CACHE_AXIS)
    return torch.arange(seen, seen + 1).unsqueeze(0), torch.zeros(1, 1, 1, seen + 1)


def distilgpt2() -> Exported:
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2", attn_implementation="eager")

    def forward(token: Tensor, *past: Tensor) -> tuple[Tensor, ...]:
        position, mask = position_and_mask(past[0])
        result = model(token, past_key_values=cache_of(past), position_ids=position, attention_mask=mask)
        return result.logits.argmax(-1), *tensors_of(result.past_key_values)

    return export_step(forward, model, 464, [torch.randn(1, 12, 3, 64) for _ in range(12)], [])


def whisper_tiny() -> Exported:
    """The decoder. The keys and values of the encoded sound are inputs that stay the same."""
    from transformers import EncoderDecoderCache, WhisperForConditionalGeneration

    model = WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny", attn_implementation="eager")
    torch.manual_seed(0)
    start = model.config.decoder_start_token_id
    with torch.no_grad():
        first = model(torch.randn(1, 80, 3000) / 3, decoder_input_ids=torch.tensor([[start] * 3]), use_cache=True)

    def forward(token: Tensor, *caches: Tensor) -> tuple[Tensor, ...]:
        position, mask = position_and_mask(caches[0])
        cache = EncoderDecoderCache(cache_of(caches[:8]), cache_of(caches[8:]))
        state = model.model.decoder(
            token, mask, first.encoder_last_hidden_state, past_key_values=cache, position_ids=position, use_cache=True
        ).last_hidden_state
        return model.proj_out(state).argmax(-1), *tensors_of(cache.self_attention_cache)

    past = first.past_key_values
    return export_step(
        forward, model, start, tensors_of(past.self_attention_cache), tensors_of(past.cross_attention_cache)
    )


def whisper_encoder() -> Exported:
    """What makes the decoder's fixed inputs of 30 seconds of sound."""
    from transformers import WhisperModel

    encoder = WhisperModel.from_pretrained("openai/whisper-tiny", attn_implementation="eager").encoder
    torch.manual_seed(0)
    sound, file = torch.randn(1, 80, 3000) / 3, io.BytesIO()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(encoder, (sound,), file, opset_version=17, dynamo=False)
    return onnx.load_from_string(file.getvalue()), [sound.numpy()]
