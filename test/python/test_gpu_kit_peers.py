"""The GPU kit's timing, its search of the peers, and its report, without a GPU."""

import ctypes
import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from fake_peers import FakeDevice, FakeLibrary, convolve, saturate
from gpu_kit import bench, cublaslt, cudnn, cudnn_graph, device, peers, report, timing
from gpu_kit.cases import Case
from gpu_kit.foreign import CallError
from gpu_kit.problems import Conv, FullyConnected, digest

APIS = [device.Device, cudnn.CudnnFunction, cudnn_graph.CudnnGraph, cublaslt.CublasLt]
STEM, POINTWISE, FC = Conv(2, 9, 3, 32, 7, 2), Conv(2, 5, 64, 32), FullyConnected(7, 1, 48, 16)


def evaluate(problem):
    x, w, b = problem.make_inputs()
    x = x.reshape(problem.batch, problem.size, problem.size, -1)
    w = w.reshape(problem.filters, problem.kernel, problem.kernel, -1)
    sums = convolve(x, w, problem.stride, problem.kernel // 2) + b
    steps = saturate(np.maximum(sums / problem.result_scale, 0))
    return steps.astype(np.int8).reshape(problem.result_shape)


@pytest.fixture
def fake_libraries(monkeypatch):
    prototypes = {name: letters for api in APIS[1:] for name, letters in api.PROTOTYPES.items()}
    for module in cudnn, cublaslt:
        monkeypatch.setattr(module, "load_from_pytorch", lambda name: FakeLibrary(prototypes))


def race(gpu, calls, rounds=3, **options):
    watch = timing.Stopwatch(gpu, partial(gpu.spend, "fill", 1e-3))
    calls = {name: partial(gpu.spend, name, seconds) for name, seconds in calls.items()}
    return watch.race(calls, rounds, **options)


def timed_turns(gpu):
    """For each timed stretch but those of the fill: what ran before it, and what in it."""
    turns = re.findall(r"(\w+) start ((?:\w+ )+?)end", " ".join(gpu.log))
    return [(before, set(during.split())) for before, during in turns if "fill" not in during]


def test_contenders_are_warmed_and_take_turns():
    gpu = FakeDevice()
    timings = race(gpu, {"a": 2e-6, "b": 6e-6})
    assert timings.method == "graph"
    assert timings.samples == {"a": pytest.approx([2e-6] * 3), "b": pytest.approx([6e-6] * 3)}
    assert timed_turns(gpu) == [(name, {name}) for name in "abbaab"]
    assert "fill" not in gpu.log


@pytest.mark.parametrize("has_graphs", [False, True])
def test_without_graphs_all_queue_behind_untimed_work(has_graphs):
    gpu = FakeDevice(has_graphs=has_graphs)
    timings = race(gpu, {"a": 2e-6, "b": 6e-6}, may_capture=not has_graphs)
    assert timings.method.startswith("queue (the call waits" if has_graphs else "queue (no graph")
    assert timings.samples == {"a": pytest.approx([2e-6] * 3), "b": pytest.approx([6e-6] * 3)}
    assert re.findall(r"fill ([ab])", " ".join(gpu.log)) == list("abbaab")


def test_the_fastest_right_candidate_wins_and_the_rest_are_explained():
    gpu, expected = FakeDevice(), evaluate(FC)

    def candidate(name, seconds, result=expected):
        return peers.Candidate(name, partial(gpu.spend, name, seconds), lambda: result)

    def refuse():
        raise CallError("no")

    forms = [
        ("a", lambda: [candidate("slow", 9e-6), CallError("odd"), candidate("good", 5e-6)]),
        ("b", lambda: [candidate("off", 1e-6, expected // 2), peers.Candidate("x", refuse, None)]),
        ("c", lambda: [candidate("blank", 2e-6, np.full(expected.shape, np.nan))]),
        ("d", refuse),
        ("e", list),
    ]
    operands, watch = peers.Operands(gpu, FC, FC.make_inputs(), 0), timing.Stopwatch(gpu, None)
    found = peers.search(forms, operands, expected, watch, seconds=100)
    assert found.best.name == "a, good"
    assert [re.sub(r"\d+ of.*", "", note) for note in found.notes] == [
        "b, x: refused: no",
        "d: refused: no",
        "e: refused: it offers no algorithm",
        "b, off: wrong result: ",
        "c, blank: wrong result: ",
    ]
    hurried = peers.search(forms[:1], operands, expected, watch, seconds=-1)
    assert hurried.notes == ["a: the search ran out of time after 1 algorithms"]


@pytest.mark.parametrize(
    ("api", "problem"),
    [
        *((api, problem) for api in APIS[1:3] for problem in (STEM, POINTWISE)),
        *((cublaslt.CublasLt, problem) for problem in (POINTWISE, FC)),
    ],
)
def test_every_form_computes_the_layer(fake_libraries, api, problem):
    operands = peers.Operands(FakeDevice(), problem, problem.make_inputs(), 0)
    expected = evaluate(problem)
    assert 0.3 < np.mean((expected > 0) & (expected < 127)) < 0.7
    for name, list_candidates in api().list_forms(operands):
        if "reordered" in name:
            with pytest.raises(CallError, match="cudnnReorderFilterAndBias: NOT_SUPPORTED"):
                list(list_candidates())
            continue
        errors = [peers.find_error(each, operands, expected) for each in list_candidates()]
        assert set(errors) == {None}, name


def test_a_row_of_the_report(fake_libraries, monkeypatch):
    gpu, expected = FakeDevice(), evaluate(POINTWISE)

    class Ours:
        __call__ = staticmethod(partial(gpu.spend, "qops", 4e-6))
        read, poison = staticmethod(lambda: [expected]), staticmethod(list)

    class Timed(cublaslt.CublasLt):
        def call(self, name, *arguments):
            gpu.spend(name, 6e-6)
            super().call(name, *arguments)

    def lack():
        raise CallError("libcudnn.so: no such file")

    entrances = {
        "absent": bench.Entrance("cuDNN", lack, bool),
        "crashing": bench.Entrance("cuDNN", None, bool),
        "present": bench.Entrance("cuBLASLt", Timed, bool),
    }
    monkeypatch.setattr(bench, "ENTRANCES", entrances)
    monkeypatch.setattr(timing, "CALLS_PER_SAMPLE", 1)
    library = SimpleNamespace(bind=contextmanager(lambda inputs: iter([Ours()])))
    layer = {"kind": "Conv", "fields": vars(POINTWISE), "digest": digest(expected)}
    announced = []
    measure = partial(
        bench.measure,
        *(SimpleNamespace(load=lambda *_: library), Case("g/x", "", layer=layer), gpu),
        search_seconds=100,
        closed={"crashing": "exit status -11"},
        announce=announced.append,
    )

    row = measure()
    assert announced == ["absent", "present", None]
    assert re.fullmatch(
        r"\| g/x \| 4.0 \| 0.1 TOPS \| NONE, see the notes \| 6.0 \(int.*\) "
        r"\| 1.50 \| graph \| none \|",
        report.format_row("g/x", row),
    )
    rows = {"g/x": row, "g/y": row | {"ratio": 6}, "g/z": {"fault": "!"}, "h/x": {"fault": "!"}}
    assert report.format_summary(rows, "Some GPU").splitlines() == [
        "- cuDNN: absent: missing: libcudnn.so: no such file [2 of 4 layers]",
        "- cuDNN: crashing: failed: exit status -11 [2 of 4 layers]",
        "",
        "On Some GPU, against the faster peer or the copy; above 1, qops is faster:",
        "",
        "- g: geometric mean 3.00, worst 1.50 (2 of 3 layers compared)",
        "- h: no ratio (0 of 1 layers compared)",
    ]
    layer["digest"] = "other"
    assert measure()["fault"].startswith("after timing")


@pytest.fixture
def toolkit():
    folder = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    for header in "cuda.h", "cudnn.h", "cublasLt.h":
        if not (folder / "include" / header).exists():
            pytest.skip(f"there is no {header} in {folder}")
    return folder


def test_constants_and_prototypes_are_those_of_the_headers(toolkit, tmp_path):
    values = {
        name: value
        for module in (device, cudnn, cudnn_graph, cublaslt)
        for name, value in vars(module).items()
        if name.startswith("CU")
    }
    values |= {f"CUDNN_TYPE_{name}": value for name, (value, _) in cudnn_graph.TYPES.items()}
    for kind, (number, attributes) in cudnn_graph.DESCRIPTORS.items():
        values[f"CUDNN_BACKEND_{kind}_DESCRIPTOR"] = number
        values |= {f"CUDNN_ATTR_{kind}_{name.upper()}": n for name, (n, _) in attributes.items()}
    result = cublaslt.HeuristicResult
    values["sizeof(cublasLtMatmulHeuristicResult_t)"] = ctypes.sizeof(result)
    for name, _ in result._fields_:
        values[f"offsetof(cublasLtMatmulHeuristicResult_t, {name})"] = getattr(result, name).offset

    source = """
        #include <cublasLt.h>
        #include <cuda.h>
        #include <cudnn.h>
        #include <string_view>
        #include <type_traits>
        template <typename T> constexpr char letter = std::is_pointer_v<T> ? 'p'
            : std::is_same_v<T, double> ? 'd' : std::is_same_v<T, float> ? '?'
            : sizeof(T) == 8 ? 'z' : 'i';
        template <typename R, typename... T> constexpr bool has(R (*)(T...), std::string_view s) {
          const char letters[] = {letter<T>..., 0};
          return sizeof(R) == sizeof(int) && s == letters;
        }
    """
    source += "".join(f"static_assert({name} == {value});\n" for name, value in values.items())
    for name, letters in (item for api in APIS for item in api.PROTOTYPES.items()):
        source += f'static_assert(has({name}, "{letters}"));\n'
    (tmp_path / "check.cpp").write_text(source)
    compiler = shutil.which("c++") or "clang++-22"
    flags = ["-std=c++17", "-w", "-fsyntax-only", f"-I{toolkit / 'include'}"]
    subprocess.run([compiler, *flags, tmp_path / "check.cpp"], check=True)
