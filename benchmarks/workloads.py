"""The models that are timed whole, each with its peers, its inputs and its checks."""

import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from pathlib import Path

import numpy as np
import onnxruntime
from case import Array, Inputs
from timing import Call, in_rotation

import qops

# The examples are imported where they are used, so a model needs only its own requirements.
sys.path += [str(path) for path in Path(__file__).resolve().parents[1].glob("examples/*/")]


@dataclass(frozen=True)
class Verdict:
    holds: bool
    details: str


#: By the name and version of each peer, a call at each of the settings that may be its fastest.
PeerCalls = dict[str, list[Call]]


class Workload(ABC):
    #: The one whose results ours are compared with.
    peer: str
    path: Path
    module: qops.Module
    #: For each row of the table, the inputs of some calls. One compiled function takes them all.
    cases: dict[str, list[Inputs]]

    @abstractmethod
    def peer_calls(self, samples: list[Inputs], threads: int) -> PeerCalls:
        """Each takes the next of `samples`."""

    @abstractmethod
    def compare(self, ours: qops.Function, samples: list[Inputs]) -> Verdict:
        """Whether our results agree with the peer's."""


class OnnxWorkload(Workload):
    """Beside both ONNX Runtime and OpenVINO."""

    peer = f"ONNX Runtime {onnxruntime.__version__}"

    def __init__(self, path: Path) -> None:
        self.path = self.path_for_openvino = path
        self.module = qops.import_onnx(path, remarks=False)

    def run_in_peer(self, threads: int, **settings: int) -> Callable[..., Array]:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        for name, value in settings.items():
            options.add_session_config_entry(f"session.{name}", str(value))
        session = onnxruntime.InferenceSession(self.path, options, ["CPUExecutionProvider"])
        names = [argument.name for argument in session.get_inputs()]
        return lambda *inputs: session.run(None, dict(zip(names, inputs, strict=True)))[0]

    def peer_calls(self, samples: list[Inputs], threads: int) -> PeerCalls:
        from peers import vino

        settings: list[dict[str, int]] = [{}, {"enable_quant_qdq_cleanup": 1}]
        if threads > 1:
            settings.append({"dynamic_block_base": 4})
        runners = {
            self.peer: (self.run_in_peer(threads, **each) for each in settings),
            vino.title: vino.runners(self.path_for_openvino, threads),
        }
        return {name: [in_rotation(run, samples) for run in runs] for name, runs in runners.items()}

    def results(self, ours: qops.Function, samples: list[Inputs]) -> list[list[Array]]:
        """Ours and the peer's, in the mode in which it does not saturate without VNNI."""
        theirs = self.run_in_peer(1, x64quantprecision=1)
        return [[run(*inputs) for inputs in samples] for run in (ours, theirs)]


def _least_cosine(ours: Array, theirs: Array) -> float:
    norms = np.linalg.norm(ours, axis=1) * np.linalg.norm(theirs, axis=1)
    return float(((ours * theirs).sum(axis=1) / norms).min())


def _compare_logits(ours: Array, theirs: Array) -> Verdict:
    same = np.sum(ours.argmax(axis=1) == theirs.argmax(axis=1))
    cosine = _least_cosine(ours, theirs)
    details = f"top class {same}/{len(ours)}, cosine {cosine:.4f}"
    return Verdict(bool(same == len(ours)) and cosine >= 0.995, details)


class Classifier(OnnxWorkload):
    def __init__(self, network: str, form: str, cache: Path) -> None:
        import model
        import photos

        super().__init__(model.quantized_model(network, form, cache))
        # It cannot read the QOperator form.
        self.path_for_openvino = model.quantized_model(network, "qdq", cache)
        self.cases = {"": [[photos.load_bundled(name)] for name in photos.TEST_PHOTOS]}

    def compare(self, ours: qops.Function, samples: list[Inputs]) -> Verdict:
        return _compare_logits(*map(np.concatenate, self.results(ours, samples)))


class BesideIree(Classifier):
    """Timed beside IREE alone."""

    def peer_calls(self, samples: list[Inputs], threads: int) -> PeerCalls:
        from peers import iree_cpu

        runs = iree_cpu.runners(self.path, threads)
        return {iree_cpu.title: [in_rotation(run, samples) for run in runs]}


class DenseNetwork(OnnxWorkload):
    """A detector or a segmenter."""

    def __init__(self, network: str, cache: Path) -> None:
        import dense_networks

        super().__init__(dense_networks.quantized_model(network, cache))
        self.cases = {"": [[image] for image in dense_networks.draw_images(network)]}

    def compare(self, ours: qops.Function, samples: list[Inputs]) -> Verdict:
        # Each channel counts alike, whatever its range, and its mean counts for nothing.
        results = (np.concatenate(each).swapaxes(0, 1) for each in self.results(ours, samples))
        channels = [each.reshape(len(each), -1).astype(np.float64) for each in results]
        least = _least_cosine(*(each - each.mean(axis=1, keepdims=True) for each in channels))
        return Verdict(least >= 0.98, f"correlation {least:.4f}")


class MiniLM(OnnxWorkload):
    def __init__(self) -> None:
        import rank

        path, tokenizer = rank.download()
        super().__init__(path)
        # The last text fills every length; the others are padded.
        texts = [*rank.SENTENCES, " ".join(rank.SENTENCES * 4)]
        self.cases = {
            f"sequence {n}": [list(rank.tokenize(tokenizer, [text], n).values()) for text in texts]
            for n in rank.LENGTHS
        }

    def compare(self, ours: qops.Function, samples: list[Inputs]) -> Verdict:
        import rank

        masks = np.concatenate([mask for _, mask, _ in samples])
        states = map(np.concatenate, self.results(ours, samples))
        cosine = _least_cosine(*(rank.embed(each, masks) for each in states))
        return Verdict(cosine >= rank.LEAST_COSINE, f"cosine {cosine:.4f}")


class TorchMlir(Workload):
    """A PT2E ResNet-18 through torch-mlir, beside the same program through ONNX."""

    peer = "qops through ONNX"

    def __init__(self, cache: Path) -> None:
        import photos
        import pt2e
        import torch

        self.path = cache / "resnet18" / "resnet18.pt2e.mlir"
        exported = self.path.with_suffix(".onnx")
        if not self.path.exists():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            program = pt2e.quantize_resnet(photos.calibration_batches(), per_channel=True)
            torch.onnx.export(program, f=exported, verbose=False)
            self.path.write_text(pt2e.to_mlir(program))
        self.module = qops.Module(self.path)
        self.imported = qops.import_onnx(exported, remarks=False)
        self.cases = {"": [[photos.load_bundled(name)] for name in photos.TEST_PHOTOS]}

    def peer_calls(self, samples: list[Inputs], threads: int) -> PeerCalls:
        return {self.peer: [in_rotation(qops.compile(self.imported, threads=threads), samples)]}

    def compare(self, ours: qops.Function, samples: list[Inputs]) -> Verdict:
        runs = ours, qops.compile(self.imported)
        return _compare_logits(*(np.concatenate([run(*x) for x in samples]) for run in runs))


class TfLite(Workload):
    """An int8 MobileNetV2 through TOSA, beside LiteRT on the file that it came from."""

    def __init__(self, cache: Path) -> None:
        self.peer = f"LiteRT {metadata.version('ai-edge-litert')} (XNNPACK)"
        self.path = cache / "mobilenetv2-tflite" / "model.mlirbc"
        if not self.path.exists():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            script = Path(__file__).with_name("tflite_network.py")
            subprocess.run(
                [sys.executable, script, self.path.parent], check=True, stdout=sys.stderr
            )
        self.module = qops.Module(self.path)
        self.cases = {"": [[image] for image in np.load(self.path.with_name("images.npy"))]}

    def run_in_peer(self, threads: int) -> Callable[..., Array]:
        from ai_edge_litert.interpreter import Interpreter

        interpreter = Interpreter(str(self.path.with_suffix(".tflite")), num_threads=threads)
        interpreter.allocate_tensors()
        source = interpreter.get_input_details()[0]["index"]
        result = interpreter.get_output_details()[0]["index"]

        def run(image: Array) -> Array:
            interpreter.set_tensor(source, image)
            interpreter.invoke()
            return np.asarray(interpreter.get_tensor(result))

        return run

    def peer_calls(self, samples: list[Inputs], threads: int) -> PeerCalls:
        return {self.peer: [in_rotation(self.run_in_peer(threads), samples)]}

    def compare(self, ours: qops.Function, samples: list[Inputs]) -> Verdict:
        # XNNPACK scales in float, and so rounds otherwise than TOSA.
        runs = ours, self.run_in_peer(1)
        a, b = (np.concatenate([run(*x) for x in samples]).astype(np.float64) for run in runs)
        least = _least_cosine(*(each - each.mean(axis=1, keepdims=True) for each in (a, b)))
        return Verdict(least >= 0.98, f"correlation {least:.4f}")


class Dlrm(Workload):
    # These read 200 MB of the tables, so a call does not find its rows in a cache.
    _REQUESTS = 4096

    def __init__(self, cache: Path) -> None:
        import dlrm
        import torch

        self.peer = f"PyTorch {torch.__version__} (fbgemm)"
        tables, rng = dlrm.map_tables(cache=cache), np.random.default_rng(0)
        self.path = cache / "dlrm" / "dlrm.mlir"
        self.path.write_text(dlrm.to_mlir())
        self.module = qops.Module(self.path)
        self.features = qops.compile(self.module, threads=1, entry="features")
        self.cases = {
            f"batch {n}": [dlrm.draw_inputs(rng, tables, n) for _ in range(self._REQUESTS // n)]
            for n in (1, 256)
        }

    def peer_calls(self, samples: list[Inputs], threads: int) -> PeerCalls:
        import fbgemm
        import torch

        torch.set_num_threads(threads)
        tensors = [fbgemm.as_tensors(inputs) for inputs in samples]
        eager = fbgemm.Model()
        return {
            self.peer: [in_rotation(model, tensors) for model in (eager, eager.as_torchscript())]
        }

    def compare(self, ours: qops.Function, samples: list[Inputs]) -> Verdict:
        import fbgemm

        # Reading every sample also maps in each page that the timed calls touch.
        agreement = fbgemm.compare(ours, self.features, samples)
        return Verdict(agreement.holds, str(agreement))


#: By name: builds a workload, given the folder that keeps its files.
Workloads = dict[str, Callable[[Path], Workload]]

_EXAMPLES: Workloads = {
    **{
        f"{network}-{form}": partial(Classifier, network, form)
        for network in ("resnet18", "resnet50", "mobilenetv2")
        for form in ("qdq", "qoperator")
    },
    "minilm": lambda _: MiniLM(),
    "dlrm": Dlrm,
}
_EXPORTED: Workloads = {
    "yolo": partial(DenseNetwork, "yolo"),
    "unet": partial(DenseNetwork, "unet"),
}
_FRONT_ENDS: Workloads = {"resnet18-torch-mlir": TorchMlir, "mobilenetv2-tflite": TfLite}
_BESIDE_IREE: Workloads = {"resnet18-iree": partial(BesideIree, "resnet18", "qdq")}

#: By the section of the performance page that shows them.
SECTIONS = {
    "models": _EXAMPLES,
    "exported": _EXPORTED,
    "frontends": _FRONT_ENDS,
    "iree": _BESIDE_IREE,
}
WORKLOADS = _EXAMPLES | _EXPORTED | _FRONT_ENDS | _BESIDE_IREE
