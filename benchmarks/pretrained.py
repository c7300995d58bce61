"""Pretrained float models as ONNX files, with real inputs to calibrate and to test on."""

import io
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from scipy.io import wavfile
from scipy.signal import resample_poly

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples" / "resnet18"))

import model as classifiers
import photos

#: The inputs of one call, by name and in order.
Feed = dict[str, NDArray[Any]]

_CALIBRATION_SENTENCES = (
    "The ferry leaves the harbour twice a day, weather permitting.",
    "I loved every minute of this warm and funny film.",
    "A dull, overlong mess that wastes a fine cast.",
    "Preheat the oven, then whisk three eggs with the sugar.",
    "Why does my laptop get so hot when it is asleep?",
    "The committee put off its vote until the spring of 2031.",
    "Nobody expected the goalkeeper to score.",
    "It is not bad, but I would not pay to see it again.",
    "Glaciers carve wide valleys as they creep downhill.",
    "Thanks!",
    "Her second novel is sharper and sadder than her first, and twice as long.",
    "Please keep your receipt in case you need to return the boots.",
)
_TEST_SENTENCES = (
    "The soup was cold and the waiter was rude.",
    "What a wonderful surprise this little museum turned out to be.",
    "Turn left at the church and follow the river for two miles.",
    "Prices rose by four percent last year, mostly because of rent.",
    "The plot makes no sense, yet somehow I could not look away.",
    "Bees find their way home by the sun.",
    "Can you send me the slides before Friday?",
    "He plays the cello badly but with great joy.",
    "The battery died after a week, and support never answered.",
    "A quiet, patient story about two brothers and a farm.",
    "No.",
    "Most of the library's maps were drawn before the railway came.",
)
_SAMPLE_RATE = 16000


@dataclass(frozen=True)
class Pretrained:
    path: Path
    calibration: list[Feed]
    tests: list[Feed]


def _export(name: str, load: Callable[[str], Any], feed: Feed, axes: dict[int, str]) -> Path:
    """The first output of a model of the transformers library. `axes` are the symbolic ones."""
    path = classifiers.CACHE / "accuracy" / f"{name.replace('/', '--')}.onnx"
    if path.exists():
        return path

    class FirstOutput(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.inner = load(name)

        def forward(self, *inputs: Any) -> Any:
            return self.inner(**dict(zip(feed, inputs, strict=True)))[0]

    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            FirstOutput().eval(),
            tuple(map(torch.from_numpy, feed.values())),
            draft := Path(folder) / path.name,
            input_names=list(feed),
            dynamic_axes=dict.fromkeys(feed, axes),
            opset_version=17,
            dynamo=False,
        )
        draft.replace(path)
    return path


def _tokenize(name: str, inputs: Sequence[str]) -> tuple[list[Feed], list[Feed]]:
    """The calibration and the test sentences, in padded batches of four."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)

    def in_batches(sentences: Sequence[str]) -> list[Feed]:
        batches = (
            tokenizer(list(sentences[first : first + 4]), padding=True, return_tensors="np")
            for first in range(0, len(sentences), 4)
        )
        return [{key: batch[key].astype(np.int64) for key in inputs} for batch in batches]

    return in_batches(_CALIBRATION_SENTENCES), in_batches(_TEST_SENTENCES)


def minilm() -> Pretrained:
    inputs = "input_ids", "attention_mask", "token_type_ids"
    path = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    return Pretrained(path, *_tokenize("sentence-transformers/all-MiniLM-L6-v2", inputs))


def distilbert() -> Pretrained:
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    calibration, tests = _tokenize(name, ("input_ids", "attention_mask"))
    load = transformers.AutoModelForSequenceClassification.from_pretrained
    path = _export(
        name, partial(load, attn_implementation="eager"), calibration[0], {0: "batch", 1: "tokens"}
    )
    return Pretrained(path, calibration, tests)


def _read_photos(key: str) -> tuple[list[Feed], list[Feed]]:
    return (
        [{key: photo} for photo in photos.calibration_batches()],
        [{key: photos.load_bundled(name)} for name in photos.TEST_PHOTOS],
    )


def _load_dinov2(name: str) -> Any:
    """With its position embeddings resized to the photos once, not in each call."""
    network = transformers.AutoModel.from_pretrained(name, attn_implementation="eager")
    tokens = 1 + (photos.SIZE // network.config.patch_size) ** 2
    states = torch.zeros(1, tokens, network.config.hidden_size)
    resized = network.embeddings.interpolate_pos_encoding(states, photos.SIZE, photos.SIZE).detach()
    network.embeddings.interpolate_pos_encoding = lambda *_: resized
    return network


def dinov2() -> Pretrained:
    calibration, tests = _read_photos("pixel_values")
    path = _export("facebook/dinov2-small", _load_dinov2, calibration[0], {})
    return Pretrained(path, calibration, tests)


def whisper_encoder() -> Pretrained:
    extractor = transformers.AutoFeatureExtractor.from_pretrained("openai/whisper-tiny")

    def speak(sentences: Sequence[str]) -> Feed:
        command = ["espeak-ng", "--stdout", " ".join(sentences)]
        with warnings.catch_warnings():
            # A piped file cannot state its length.
            warnings.simplefilter("ignore", wavfile.WavFileWarning)
            rate, samples = wavfile.read(io.BytesIO(subprocess.check_output(command)))
        sound = resample_poly(samples / 2**15, _SAMPLE_RATE, rate)
        return dict(extractor(sound, sampling_rate=_SAMPLE_RATE, return_tensors="np"))

    def in_halves(sentences: Sequence[str]) -> list[Feed]:
        return [speak(sentences[:6]), speak(sentences[6:])]

    path = Path(hf_hub_download("Xenova/whisper-tiny", "onnx/encoder_model.onnx"))
    return Pretrained(path, in_halves(_CALIBRATION_SENTENCES), in_halves(_TEST_SENTENCES))


def classifier(name: str) -> Pretrained:
    return Pretrained(classifiers.float_model(name), *_read_photos(classifiers.INPUT))


MODELS: dict[str, Callable[[], Pretrained]] = {
    "MiniLM": minilm,
    "DistilBERT": distilbert,
    "DINOv2": dinov2,
    "Whisper": whisper_encoder,
    "ResNet-18": partial(classifier, "resnet18"),
    "MobileNetV2": partial(classifier, "mobilenetv2"),
}
