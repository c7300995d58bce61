"""Prints the perplexity of SmolLM2-135M-Instruct in float, as Q4_0, and from `qops.quantize`.

The default text is the part of Python's language reference that comes with Python for `help()`,
by the Python Software Foundation. It differs a little between Python's versions.
"""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import gguf
import numpy as np
from errors import plain_errors
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tables import header, row
from tokenizers import Tokenizer

import qops

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples" / "chat"))

import llama

_WINDOW = 512
_SETTINGS: list[dict[str, Any]] = [
    {"weight_bits": 4},
    {"weight_bits": 4, "activations": "float"},
    {"weight_bits": 4, "zero_points": True},
    {"weight_bits": 4, "embedding_bits": 8},
    {"weight_bits": 8},
]


def cut_windows(text: str, count: int) -> NDArray[np.int64]:
    """Up to `count` runs of tokens, from all over `text`."""
    tokenizer = Tokenizer.from_file(hf_hub_download(llama.REPOSITORY, "tokenizer.json")).compile()
    tokens = np.array(tokenizer.encode(text).ids, np.int64)
    if len(tokens) < _WINDOW or count < 1:
        sys.exit(f"error: expected at least one window, and a text of {_WINDOW} tokens or more")
    windows = tokens[: len(tokens) // _WINDOW * _WINDOW].reshape(-1, _WINDOW)
    return windows[:: max(len(windows) // count, 1)][:count]


def round_to_q4_0(model: llama.Llama) -> llama.Llama:
    """With llama.cpp's own quantizer, on every matrix."""
    kind = gguf.GGMLQuantizationType.Q4_0
    weights = {
        name: gguf.dequantize(gguf.quantize(w, kind), kind) if w.ndim == 2 else w
        for name, w in model.weights.items()
    }
    return replace(model, weights=weights)


def list_modules(model: llama.Llama) -> Iterator[tuple[str, qops.Module]]:
    def load(model: llama.Llama) -> qops.Module:
        return qops.import_onnx(llama.to_onnx(model, scores_every_token=True))

    yield "float", (exact := load(model))
    yield "Q4_0, with float activations", load(round_to_q4_0(model))
    for setting in _SETTINGS:
        label = ", ".join(f"{name}={value!r}" for name, value in setting.items())
        yield f"`{label}`", qops.quantize(exact, **setting)


def measure(module: qops.Module, model: llama.Llama, windows: NDArray[np.int64]) -> float:
    function, losses = qops.compile(module), []
    for tokens in windows:
        logits = function(tokens[None], *model.empty_caches())[0][0, :-1]
        logits = logits - logits.max(axis=1, keepdims=True)
        chosen = logits[np.arange(len(logits)), tokens[1:]]
        losses.append(np.mean(np.log(np.exp(logits).sum(axis=1)) - chosen))
    return float(np.exp(np.mean(losses)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--text", type=Path, help="a file of text to use instead")
    parser.add_argument("--windows", type=int, default=8, help="of 512 tokens (default: 8)")
    options = parser.parse_args()
    text = options.text.read_text() if options.text else "\n".join(dict.fromkeys(topics.values()))
    model, windows = llama.download(), cut_windows(text, options.windows)
    print(header("weights", "perplexity"))
    for label, module in list_modules(model):
        print(row(label, f"{measure(module, model, windows):.2f}"), flush=True)


if __name__ == "__main__":
    with plain_errors():
        main()
