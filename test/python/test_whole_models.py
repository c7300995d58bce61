"""Whole models give stored bits: on every target and thread count, in any batch, and padded."""

import hashlib
import runpy
import subprocess
import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from test_arm import CPUS, RUNNER
from test_arm import pytestmark as needs_qemu
from transformers_in_onnx import Transformer, dinov2, distilbert, draw, read_safetensors

import qops


def download(repository, file="model.safetensors"):
    from huggingface_hub import hf_hub_download

    return hf_hub_download(repository, file)


def draw_ids(count, *shape):
    return (np.abs(draw("ids", *shape)) * (count - 1)).astype(np.int64)


def causal_mask(batch, tokens):
    mask = np.triu(np.full((tokens, tokens), -np.inf, np.float32), 1)
    return np.tile(mask, (batch, 1, 1, 1))


def import_quantized(model):
    """With a scale for each row, chosen at run time: a wrong last bit soon becomes a step."""
    return qops.quantize(qops.import_onnx(model, remarks=False))


def small_text_model():
    module = import_quantized(distilbert(Transformer(32, 2, 1)))
    return module, [draw_ids(100, 2, 37), causal_mask(2, 37)]


def small_vit():
    module = qops.import_onnx(dinov2(Transformer(24, 2, 1)), remarks=False)
    return module, [draw("images", 3, 3, 28, 42)]


def minilm():
    path = download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
    ids = draw_ids(30_000, 1, 11)
    return qops.import_onnx(path, remarks=False), [ids, np.ones_like(ids), np.zeros_like(ids)]


def pretrained_distilbert():
    weights = read_safetensors(download("distilbert/distilbert-base-uncased"))
    module = import_quantized(distilbert(Transformer(768, 12, 6, weights)))
    return module, [draw_ids(30_000, 1, 5), np.zeros((1, 1, 5, 5), np.float32)]


def pretrained_vit():
    weights = read_safetensors(download("facebook/dinov2-small"))
    return import_quantized(dinov2(Transformer(384, 6, 12, weights))), [draw("image", 1, 3, 28, 42)]


def dlrm():
    path = Path(__file__).parents[2] / "examples/dlrm/dlrm.py"
    example = SimpleNamespace(**runpy.run_path(str(path)))
    tables = [example.draw_table(seed, 50) for seed in range(example.TABLES)]
    return qops.Module(example.to_mlir()), example.draw_inputs(np.random.default_rng(0), tables, 5)


#: The start of the SHA-256 of each model's result. A change here changes users' results.
DIGESTS = {
    small_text_model: "8ec90b5a87a8468d",
    small_vit: "3ed4f3b044450792",
    minilm: "a833bbe9664e6422",
    pretrained_distilbert: "14fb336560fbe4bc",
    pretrained_vit: "d483601bb5383317",
    dlrm: "a21ec022aab70dc9",
}
SMALL = small_text_model, small_vit


def select_models(*quick):
    return [pytest.param(x, marks=[] if x in quick else pytest.mark.slow) for x in DIGESTS]


@cache
def load(build):
    return build()


@cache
def compile_model(build, target, threads=1):
    return qops.compile(load(build)[0], target=target, threads=threads)


def digest(array):
    assert np.isfinite(array).all()
    return hashlib.sha256(array.tobytes()).hexdigest()[:16]


@pytest.mark.parametrize("build", select_models(*SMALL))
def test_digest_on_a_cpu(build, target):
    for threads in (1, 3) if target == "host" else (2,):
        assert digest(compile_model(build, target, threads)(*load(build)[1])) == DIGESTS[build]


@pytest.mark.parametrize("build", select_models(*SMALL))
@pytest.mark.parametrize("machine", ["reference", "cuda-sim"])
def test_digest(build, machine):
    assert digest(compile_model(build, machine)(*load(build)[1])) == DIGESTS[build]


@needs_qemu
@pytest.mark.parametrize("build", select_models(small_text_model))
def test_digest_on_arm(build, tmp_path):
    module, inputs = load(build)
    cpu = list(CPUS)[list(DIGESTS).index(build) % len(CPUS)]
    (tmp_path / "model.mlirbc").write_bytes(module.to_bytecode())
    command = [sys.executable, RUNNER, "--target", cpu, "--cpu", CPUS[cpu], "model.mlirbc"]
    for index, array in enumerate(inputs):
        np.save(tmp_path / f"input{index}.npy", array)
        command.append(f"--input=input{index}.npy")
    subprocess.run([*command, "--output=y.npy"], cwd=tmp_path, check=True)
    assert digest(np.load(tmp_path / "y.npy")) == DIGESTS[build]


@pytest.mark.parametrize("build", SMALL)
@pytest.mark.parametrize("machine", ["host", "cuda-sim"])
def test_a_sample_is_the_same_in_any_batch(build, machine):
    function, inputs = compile_model(build, machine), load(build)[1]
    whole = function(*inputs)
    for samples in [0], [1], [1, 0, 1, 1, 0]:
        assert digest(function(*(x[samples] for x in inputs))) == digest(whole[samples])


def test_static_sizes_change_nothing():
    module = import_quantized(distilbert(Transformer(32, 2, 1), batch=2, tokens=37))
    assert digest(qops.compile(module)(*load(small_text_model)[1])) == DIGESTS[small_text_model]


@pytest.mark.parametrize("machine", ["host", "cuda-sim"])
def test_later_tokens_do_not_change_earlier_ones(machine):
    function = compile_model(small_text_model, machine)
    ids, mask = load(small_text_model)[1]
    whole = function(ids, mask)
    for tokens in 1, 8, 33:
        start = function(ids[:, :tokens].copy(), causal_mask(2, tokens))
        assert digest(start) == digest(whole[:, :tokens])


@pytest.mark.parametrize("machine", ["host", "cuda-sim"])
def test_masked_padding_changes_nothing(machine):
    function, ids = compile_model(small_text_model, machine), draw_ids(100, 1, 40)

    def run(length):
        mask = np.zeros((1, 1, length, length), np.float32)
        mask[..., 13:] = np.finfo(np.float32).min
        return digest(function(ids[:, :length], mask)[:, :13])

    assert run(13) == run(16) == run(40)
