"""A small GPU kit, packed and then run on the stand-in driver."""

import json
import subprocess
import sys
import time
import zipfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from gpu_kit import pack, plan, sources, workers
from gpu_kit.cases import Run, find_difference
from gpu_kit.networks import NETWORKS, SMALL_NETWORKS
from gpu_kit.problems import Bags, Conv, FullyConnected, draw_bytes, list_problems
from gpu_kit.rules import RULES

import qops

DRIVER = Path(qops.__file__).parents[2] / "lib" / "cuda-sim"
LAYERS = [Conv(1, 6, 32, 32, 3, 2), FullyConnected(3, 1, 64, 32), Bags(4, 32, 5, 4000)]
RELU = """// tolerance: atol=0.5 rtol=0
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = qops.relu %x : (tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}"""
X = np.float32([-1, 2])


@pytest.fixture(scope="module")
def kit(tmp_path_factory):
    if not DRIVER.exists():
        pytest.skip("the stand-in driver is only in a build tree")
    extra = tmp_path_factory.mktemp("extra")
    (extra / "near.mlir").write_text(RELU)
    np.savez(extra / "near.npz", in0=X, out0=np.float32([0, 2.25]))
    (extra / "static.mlir").write_text("// error: Expected\nfunc.func")
    np.savez(extra / "static.npz")

    corners = list(sources.list_corners())
    chosen = [
        next(case for case in corners if case.dp4a),
        next(case for case in corners if "qops.gather" in case.text),
        next(case for case in corners if "qops.constant" in case.text),
        *sources.list_random(1),
        *sources.list_folder(extra),
        sources.Source("wrong/value", RELU, [Run([X], [np.float32([0, 3])])]),
        sources.Source("wrong/silent", RELU, [Run([X], causes=["scale"])]),
    ]
    folder = tmp_path_factory.mktemp("kit")
    pack.pack(folder, chosen, LAYERS, "sm_80")
    return folder


def run(kit, tmp_path, *flags, **environment):
    """The exit status, what was printed, and the JSON. It has neither qops nor the sources."""
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['qops'] = None")
    bare = {"LD_LIBRARY_PATH": str(DRIVER), "PATH": str(tmp_path), "PYTHONPATH": str(tmp_path)}
    environment = bare | environment
    command = [sys.executable, kit, "--jobs=1", *flags]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    results = tmp_path / "gpu-kit.json"
    return (
        done.returncode,
        done.stdout + done.stderr,
        results.exists() and json.loads(results.read_text()),
    )


@pytest.mark.slow
def test_a_kit_for_sm_90a_runs_its_libraries(tmp_path):
    if not DRIVER.exists():
        pytest.skip("the stand-in driver is only in a build tree")
    pack.pack(tmp_path / "kit", [], LAYERS[:2], "sm_90a")
    status, printed, results = run(tmp_path / "kit", tmp_path, "--no-timing")
    assert status == 0, printed
    assert results["faults"].keys() == {layer.name for layer in LAYERS[:2]}
    with zipfile.ZipFile(tmp_path / "kit" / pack.ARCHIVE) as archive:
        libraries = [archive.read(name) for name in archive.namelist()]
    assert sum(b"wgmma.mma_async" in library for library in libraries) == 2


@pytest.mark.slow
def test_a_rehearsal_of_every_stage(tmp_path):
    if not DRIVER.exists():
        pytest.skip("the stand-in driver is only in a build tree")
    pack.pack(tmp_path / "kit", [], LAYERS[:1], "sm_90")
    only = ["rules/*", "models/*", "sm_90a/models/resnet*1", "tuned/models/resnet*1", "*/6x6*"]
    status, printed, results = run(
        *(tmp_path / "kit", tmp_path, "--small", *(f"--only={glob}" for glob in only)),
        PYTHONPATH=str(Path(qops.__file__).parents[1]),
        QOPS_CUDA_SIM_LAZY="1",
    )
    assert status == 0, printed
    assert not results["unfinished"]
    assert list(results["left_out"]) == ["rules/pytorch-shares-tensors-and-graphs"]
    assert sum(name.startswith("rules/") for name in results["faults"]) == len(RULES) - 1
    assert results["models"].keys() == {f"models/{name}" for name in NETWORKS}
    seconds = results["models"]["models/resnet50-batch1"]["seconds"]
    assert seconds.keys() == {"qops", "sm_90a", "tuned"}
    assert results["timings"][LAYERS[0].name]["seconds"].keys() == {"qops", "sm_90a"}
    assert "k 7x7x3" in (tmp_path / "gpu-kit-tuning.txt").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["resnet50-batch64", "bert-batch32", "decoder-token"])
def test_pytorch_runs_the_same_networks(name):
    torch = pytest.importorskip("torch")
    from gpu_kit import models, onnx_networks, torch_networks

    network = SMALL_NETWORKS[name]
    ours = qops.compile(onnx_networks.build_module(network))(*network.make_inputs())
    theirs = torch_networks.bind(network, "cpu", torch.float32)().numpy()
    assert models.measure_distance(ours, theirs) < 0.06


def test_the_budget_ends_a_run(kit, tmp_path):
    status, printed, results = run(kit, tmp_path, "--budget=0.001", "--only=extra/*")
    assert (status, results["faults"], results["unfinished"]) == (1, {}, ["extra/near"])
    assert "OUT OF TIME: extra/near" in printed


def test_stages_share_what_is_left(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(plan, "time", clock)
    budget = plan.Budget(100, {"a": 1, "b": 1, "c": 2})
    assert budget.begin("a") == 25
    clock.monotonic = lambda: 10
    assert (budget.begin("b"), budget.begin("c")) == (40, 100)


def test_checks_pass_and_fail(kit, tmp_path):
    status, printed, results = run(kit, tmp_path, "--no-timing", "--max-operations=100000")
    assert status == 1
    assert {name: fault for name, fault in results["faults"].items() if fault} == {
        "wrong/value": "run 0: output 0 has 2.0 at [1], expected 3.0 (1 of 2 differ)",
        "wrong/silent": "run 0: no error, expected one with the word scale",
    }
    assert results["skipped"] == [LAYERS[0].name]
    assert {"extra/near", "random/0", LAYERS[1].name, LAYERS[2].name} <= results["faults"].keys()
    assert "left out, as the Python package qops is not installed: models/" in printed
    assert "extra/static" not in results["faults"]
    assert f"checks: {len(results['faults']) - 2} passed, 2 failed, 1 skipped" in printed


def test_timing_says_that_peers_are_missing(kit, tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError")
    for name in "libcudnn", "libcublasLt":
        (tmp_path / "torch" / "lib").mkdir(parents=True, exist_ok=True)
        (tmp_path / "torch" / "lib" / f"{name}.so").touch()
    only = [f"--only={layer.name}" for layer in LAYERS]
    status, printed, results = run(kit, tmp_path, *only)
    assert status == 0, printed
    assert "cuDNN: cuDNN's graphs: missing: " in printed
    assert "- bert: no ratio (0 of 1 layers compared)" in printed
    assert f"On {results['device']['name']}, " in printed
    assert results["summary"]["embedding"]["compared"] == 1


def test_what_is_missing_is_named(kit, tmp_path):
    def refusal(*flags, **environment):
        status, printed, _ = run(kit, tmp_path, *flags, **environment)
        assert status == 1
        return printed

    (tmp_path / "libcuda.so.1").touch()
    assert "libcuda.so.1" in refusal(LD_LIBRARY_PATH=str(tmp_path))
    assert "CUDA_ERROR_NO_DEVICE" in refusal(QOPS_CUDA_SIM_DEVICES="0")
    assert "pack it with --chip sm_75" in refusal(QOPS_CUDA_SIM_CHIP="sm_75")
    assert "no case matches 'none'" in refusal("--only=none")


def test_the_sanitizer_wraps_the_checks(kit, tmp_path):
    sanitizer = tmp_path / "compute-sanitizer"
    sanitizer.write_text('#!/bin/sh\necho "$2 objects"; code=$4; shift 4; "$@"; exit $code')
    sanitizer.chmod(0o755)
    status, _, results = run(kit, tmp_path, "--sanitize=racecheck", "--only=extra/*")
    assert (status, results["faults"]) == (
        1,
        {"extra/near": "compute-sanitizer: racecheck objects"},
    )


def test_a_bad_case_or_place_is_refused(kit, tmp_path):
    good = sources.Source("bad", RELU, [Run([X], [X])])
    before = (kit / "manifest.json").read_text()
    with pytest.raises(ValueError, match="bad: the inputs do not fit"):
        pack.pack(kit, [replace(good, runs=[Run([X.astype(np.float64)], [X])])], [], "sm_80")
    with pytest.raises(ValueError, match="bad does not compile"):
        pack.pack(kit, [replace(good, text="nonsense")], [], "sm_80")
    assert (kit / "manifest.json").read_text() == before
    (tmp_path / "notes").touch()
    with pytest.raises(ValueError, match="neither empty nor a kit"):
        pack.pack(tmp_path, [good], [], "sm_80")


CHILD = """
import json, os, sys, time
log, status = open(sys.argv[1] + "/log", "w", buffering=1), 0
for job in json.load(open(sys.argv[1] + "/jobs")):
    name = job["name"]
    if name == "peer" and not job["closed"]:
        print('{"entrance": "lib"}', file=log)
        sys.exit("it broke")
    if name == "crash":
        os.kill(os.getpid(), 9)
    if name == "hang":
        time.sleep(600)
    status = status or 86 * (name == "racy")
    print(json.dumps({"outcome": {"fault": None} | job["closed"]}), file=log)
sys.exit(status)
"""


def test_a_failing_job_costs_only_itself():
    def run_jobs(timeout, *names):
        launcher = workers.Launcher([sys.executable, "-c", CHILD], timeout)
        return dict(launcher.run(list(map(workers.Job, names))))

    fine = {"fault": None}
    assert run_jobs(600, "a", "crash", "peer", "b", "racy", "c") == {
        **dict.fromkeys("abc", fine),
        "crash": {"fault": "exit status -9"},
        "peer": {"fault": None, "lib": "it broke"},
        "racy": {"fault": "compute-sanitizer: "},
    }
    assert run_jobs(0.2, "hang") == {"hang": {"fault": "no answer in 0.2 s"}}


def test_a_deadline_keeps_what_is_done(monkeypatch):
    told = []
    # The deadline comes as soon as the first outcome is known.
    clock = SimpleNamespace(monotonic=lambda: time.monotonic() + 1000 * len(told))
    monkeypatch.setattr(workers, "time", clock)
    launcher = workers.Launcher(
        [sys.executable, "-c", CHILD], 2000, time.monotonic() + 500, lambda *x: told.append(x)
    )
    outcomes = list(launcher.run(list(map(workers.Job, ["a", "hang", "b"]))))
    assert outcomes == told == [("a", {"fault": None})]


def test_differences():
    nan, ints = np.float32([np.nan, -0.0]), np.int64([2**60, 1])
    assert find_difference(nan, np.float32([np.nan, 0]), {}) is None
    assert find_difference(np.uint8([255]), np.int8([-1]), {}) is None
    assert find_difference(np.int8([3]), np.int8([4]), {"steps": 1}) is None
    assert "1 of 1 differ" in find_difference(np.int8([127]), np.int8([-128]), {"steps": 1})
    assert "1 of 1 differ" in find_difference(np.int8([3]), np.int8([4]), {"atol": 1})
    assert "2 of 2 differ" in find_difference(ints + 1, ints, {})
    assert "at [0]" in find_difference(nan, np.float32([0, 0]), {"atol": 1e9})
    assert "is float32[2], expected int32[2]" in find_difference(nan, nan.view(np.int32), {})


def test_the_layers():
    """A kit's digests hold only while these bytes stay the same."""
    assert draw_bytes("seed", 2, 5).tobytes().hex() == "99e3cd6c446b2749d095"
    names = [problem.name for problem in list_problems()]
    assert len(set(names)) == len(names)
    assert sum(name.startswith("resnet50-batch64/") for name in names) == 23
