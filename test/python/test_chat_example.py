"""The decoder of the chat example, with tiny random weights, against ONNX Runtime."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from onnx_models import needs_recent_peer, open_session

import qops

llama = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "examples/chat/llama.py")))


def invent():
    config = {"num_hidden_layers": 2, "hidden_size": 64, "max_position_embeddings": 16}
    config |= {"num_attention_heads": 4, "num_key_value_heads": 2}
    config |= {"rms_norm_eps": 1e-5, "rope_theta": 1e4}
    shapes = {f"self_attn.{part}_proj": (32 if part in "kv" else 64, 64) for part in "qkvo"}
    shapes |= {"mlp.gate_proj": (96, 64), "mlp.up_proj": (96, 64), "mlp.down_proj": (64, 96)}
    shapes |= {"input_layernorm": (64,), "post_attention_layernorm": (64,)}
    shapes = {f"layers.{n}.{name}": shape for n in range(2) for name, shape in shapes.items()}
    shapes |= {"embed_tokens": (50, 64), "norm": (64,)}
    rng = np.random.default_rng(0)
    weights = {
        f"model.{name}.weight": rng.standard_normal(shape, np.float32) / 8 ** (len(shape) - 1)
        for name, shape in shapes.items()
    }
    return llama.Llama(config, weights)


TOKENS = np.array([[3, 49, 0, 17, 8]])


def test_the_float_model():
    needs_recent_peer("has no RMSNormalization")
    model = invent()
    proto, inputs = llama.to_onnx(model), [TOKENS, *model.empty_caches()]
    feeds = {info.name: x for info, x in zip(proto.graph.input, inputs, strict=True)}
    logits = qops.compile(qops.import_onnx(proto), "reference")(*inputs)[0]
    np.testing.assert_allclose(logits, open_session(proto).run(None, feeds)[0], atol=1e-4)


@pytest.mark.parametrize("target", ["reference", pytest.param("host", marks=pytest.mark.slow)])
def test_the_logits_are_the_same_token_by_token(target):
    model = invent()
    module = qops.quantize(qops.import_onnx(llama.to_onnx(model)), weight_bits=4)
    at_once = qops.compile(module, "reference")(TOKENS, *model.empty_caches())[0]
    step, caches = qops.compile(module, target), model.empty_caches()
    for token in TOKENS.T:
        logits, *caches = step(token[None], *caches)
    np.testing.assert_array_equal(logits, at_once)
