"""The checks of the benchmarks and the writing of their page. No test looks at a real time."""

import shutil
import sys
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import page
import peers
import pytest
import race
import run
import variants
from errors import BenchmarkError
from layers import HalfLayer, Layer, Shape
from streams import Bags, Elementwise
from suites import SUITES, Suite
from tables import column
from timing import describe_cpu

CONV = Shape(8, 8, image=5, kernel=3, batch=2)

needs_avx2 = pytest.mark.skipif("avx2" not in describe_cpu(), reason="the peak needs AVX2")


@pytest.fixture
def copy(tmp_path, monkeypatch):
    """The real manual, with tiny suites, and a clock by which qops is twice as fast as any peer."""
    path = Path(shutil.copytree(run._DOCS, tmp_path / "docs"))
    monkeypatch.setattr(run, "_DOCS", path)
    for name in ("conv", "fc"):
        cases = {"tiny": lambda: Layer(CONV)}
        monkeypatch.setitem(SUITES, name, Suite(SUITES[name].title, cases, "int8"))
    monkeypatch.setattr(race, "time_in_turns", lambda calls, _: [1.0] + [2.0] * (len(calls) - 1))
    return path


def read(docs):
    return (docs / page.OVERVIEW).read_text() + (docs / page.SHAPES).read_text()


def part(docs, name):
    return page._find(read(docs), name)[0]


@needs_avx2
def test_a_section_is_redone_and_the_rest_is_kept(copy):
    run.main(["fc", "--peers", "ort"])
    before = read(copy)
    run.main(["conv", "--peers", "ort"])

    conv = part(copy, "conv")
    assert (column(conv, "shape"), column(conv, "ratio")) == (["tiny"], ["2.00"])
    assert describe_cpu() in conv and "ONNX Runtime" in conv and "oneDNN" not in conv
    assert "| conv | **2.00** |" in part(copy, "summary")
    assert "| FC | **2.00** |" in part(copy, "summary")
    assert describe_cpu().startswith(column(part(copy, "summary"), "CPU")[0].rstrip(")"))
    words = list(ElementTree.parse(copy / "performance.svg").getroot().itertext())
    assert {"conv", "FC", "2.00"} <= set(words)

    def rest(text):
        return page._replace(page._replace(text, "conv", ""), "summary", "")

    assert rest(read(copy)) == rest(before)


@needs_avx2
@pytest.mark.parametrize("option", [["--print"], ["--only", "TINY"]])
def test_printing_leaves_the_page(copy, capsys, option):
    before = read(copy)
    run.main(["conv", "--peers", "ort", *option])
    assert "| tiny |" in capsys.readouterr().out
    assert read(copy) == before


def test_a_cpu_with_vnni_leaves_the_sections_for_others(copy, monkeypatch, capsys):
    monkeypatch.setattr(run, "describe_cpu", lambda: "a CPU (avx2, avx_vnni)")
    monkeypatch.setattr(run, "_tabulate", lambda section, *_: [f"new {section}"])
    before = part(copy, "conv-no-vnni")
    run.main([])
    assert (part(copy, "conv").strip(), part(copy, "conv-no-vnni")) == ("new conv", before)
    with pytest.raises(SystemExit, match="2"):
        run.main(["fc-no-vnni"])
    assert "needs a CPU without VNNI" in capsys.readouterr().err


def test_a_cpu_without_vnni_fills_both_sections_from_one_run(copy, monkeypatch):
    monkeypatch.setattr(run, "describe_cpu", lambda: "a CPU (avx2)")
    monkeypatch.setattr(run, "_tabulate", lambda section, *_: [f"new {section}"])
    run.main([])
    assert part(copy, "conv").strip() == part(copy, "conv-no-vnni").strip() == "new conv"
    assert part(copy, "fc").strip() == part(copy, "fc-no-vnni").strip() == "new fc"


def test_a_cpu_with_amx_has_sections_of_its_own(copy, monkeypatch):
    monkeypatch.setattr(run, "describe_cpu", lambda: "a CPU (avx512_vnni, amx_int8)")
    monkeypatch.setattr(run, "_tabulate", lambda section, *_: [f"new {section}"])
    before = part(copy, "conv")
    run.main(["conv-amx"])
    assert (part(copy, "conv-amx").strip(), part(copy, "conv")) == ("new conv-amx", before)


def test_a_missing_peer_is_an_error(copy, monkeypatch):
    monkeypatch.setitem(sys.modules, "peers.onednn", None)
    with pytest.raises(ImportError, match="onednn"):
        run.main(["conv"])


@pytest.mark.parametrize("arguments", [["convs"], ["conv", "--only", "?!"], ["--seconds", "nan"]])
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(SystemExit, match="2"):
        run.main(arguments)


def test_the_page_has_a_place_for_each_section(copy):
    for name in ["summary", *run._SECTIONS]:
        part(copy, name)
    with pytest.raises(BenchmarkError, match="lacks <!-- begin pools -->"):
        page.update(copy, "pools", "")


@pytest.mark.parametrize(
    "build",
    [lambda: Layer(CONV), lambda: HalfLayer(Shape(16, 8, batch=3)), lambda: Bags(4, 8, 50)],
    ids=["conv", "fp16", "bags"],
)
def test_one_wrong_output_of_qops_is_an_error(build):
    case = build()
    function = case.compile()
    case.check("right", function)
    result = function(*case.samples[0])
    result.flat[result.argmin()] += 0.01 if result.dtype.kind == "f" else 1
    with pytest.raises(BenchmarkError, match="wrong: qops differs"):
        case.check("wrong", lambda *_: result)


def test_a_peer_may_be_one_step_off():
    case = Layer(CONV)
    result = case.expected[0].astype(np.int32) + 1
    assert case.wrong_share(result) == 0
    result.flat[:4] -= 3
    assert case.wrong_share(result) == 4 / result.size


def test_a_peer_that_solves_another_problem_is_an_error():
    case = Layer(CONV)
    kernel = peers.Kernel(lambda: None, case.expected[0] ^ 128)
    peer = SimpleNamespace(name="other", kernels=lambda *_: [kernel])
    with pytest.raises(BenchmarkError, match="other gets 100% of the outputs wrong"):
        race._enter("tiny", case, [peer], 1)
    with pytest.raises(BenchmarkError, match="none of the chosen peers"):
        race._enter("tiny", Bags(8, 8, 50), [peers.load("ort")], 1)


@pytest.mark.parametrize("op", ["quantize", "dynamic quantize", "dequantize", "relu", "add"])
def test_onnx_runtime_gets_the_same_elementwise_op(op):
    case = Elementwise(op, (3, 20))
    (kernel,) = peers.load("ort").kernels(case, 1)
    assert case.wrong_share(kernel.result) == 0


@pytest.mark.parametrize("name", variants.VARIANTS)
def test_a_variant_is_another_program_for_a_live_result(name):
    plain, layer = Layer(CONV), Layer(CONV, variants.VARIANTS[name])
    assert str(layer.module) != str(plain.module)
    assert layer.work == plain.work
    assert len(np.unique(layer.expected[0])) > 50
