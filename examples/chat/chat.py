"""Quantizes SmolLM2-135M-Instruct to 4 bits, and streams its answer to a question."""

import argparse
import hashlib
import sys
import time
from collections.abc import Iterator, Sequence

import llama
import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import qops

_QUESTION = "Why is the sky blue?"
_PROMPT = "<|im_start|>user\n{}<|im_end|>\n<|im_start|>assistant\n"


def predict(
    step: qops.Function, caches: Sequence[llama.Floats], prompt: Sequence[int]
) -> Iterator[llama.Floats]:
    """The logits of each next token, if the most likely one is always taken."""
    tokens = np.array([prompt], np.int64)
    while True:
        logits, *caches = step(tokens, *caches)
        yield logits
        tokens = logits.argmax(axis=1, keepdims=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question", nargs="?", default=_QUESTION)
    parser.add_argument("--tokens", type=int, default=128, help="the most to answer (default: 128)")
    parser.add_argument("--bits", type=int, default=4, choices=[4, 8], help="for each weight")
    parser.add_argument("--threads", type=int, default=1, help="for qops (default: 1)")
    parser.add_argument("--target", default="host", help="the qops target (default: host)")
    options = parser.parse_args()
    if options.tokens < 1:
        parser.error("--tokens must be at least 1")

    model = llama.download()
    tokenizer = Tokenizer.from_file(hf_hub_download(llama.REPOSITORY, "tokenizer.json")).compile()
    prompt = tokenizer.encode(_PROMPT.format(options.question)).ids

    start = time.perf_counter()
    module = qops.quantize(qops.import_onnx(llama.to_onnx(model)), weight_bits=options.bits)
    step = qops.compile(module, target=options.target, threads=options.threads)
    print(f"Quantized and compiled {llama.REPOSITORY} in {time.perf_counter() - start:.1f} s")
    print(f"\n> {options.question}\n")

    digest, answer, shown, times = hashlib.sha256(), [], "", [time.perf_counter()]
    for logits in predict(step, model.empty_caches(), prompt):
        times.append(time.perf_counter())
        digest.update(logits.tobytes())
        answer.append(int(logits.argmax()))
        # A character may take several tokens.
        text = tokenizer.decode(answer).rstrip("\N{REPLACEMENT CHARACTER}")
        print(text[len(shown) :], end="", flush=True)
        shown = text
        if answer[-1] == model.config["eos_token_id"] or len(answer) == options.tokens:
            break

    print(f"\n\nPrompt: {len(prompt)} tokens, {len(prompt) / (times[1] - times[0]):.0f} a second")
    if decoded := len(answer) - 1:
        print(f"Answer: {len(answer)} tokens, {decoded / (times[-1] - times[1]):.0f} a second")
    print(f"Digest of the logits: {digest.hexdigest()[:16]}")


if __name__ == "__main__":
    try:
        main()
    except (qops.Error, OSError) as error:
        sys.exit(f"error: {error}")
