"""A detector and a segmenter at real sizes, exported by PyTorch and quantized by ONNX Runtime.

The weights are random. Each batch norm has seen the test images, so that activations have the
spread of a trained network's.
"""

import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from case import Array
from onnxruntime import quantization
from torch import nn
from torch.nn import functional

_INPUT = "image"


def _conv_silu(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> Any:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.SiLU())


class _C2f(nn.Module):  # type: ignore[misc]
    """Splits its channels, refines one half again and again, and joins every stage."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1, residual: bool = False) -> None:
        super().__init__()
        self.width, self.residual = outputs // 2, residual
        self.enter = _conv_silu(inputs, outputs)
        self.stages = nn.ModuleList(
            nn.Sequential(*(_conv_silu(self.width, self.width, 3) for _ in range(2)))
            for _ in range(depth)
        )
        self.leave = _conv_silu((2 + depth) * self.width, outputs)

    def forward(self, x: Any) -> Any:
        parts = list(self.enter(x).split(self.width, 1))
        for stage in self.stages:
            parts.append(parts[-1] + stage(parts[-1]) if self.residual else stage(parts[-1]))
        return self.leave(torch.cat(parts, 1))


class _Sppf(nn.Module):  # type: ignore[misc]
    """Joins three max pools in a row."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.enter, self.leave = _conv_silu(width, width // 2), _conv_silu(2 * width, width)

    def forward(self, x: Any) -> Any:
        parts = [self.enter(x)]
        for _ in range(3):
            parts.append(functional.max_pool2d(parts[-1], 5, 1, 2))
        return self.leave(torch.cat(parts, 1))


class _Decode(nn.Module):  # type: ignore[misc]
    """From the heads' maps to boxes and scores. Each side of a box is a distribution over bins."""

    def __init__(self, size: int, strides: Sequence[int], bins: int) -> None:
        super().__init__()
        self.bins = bins
        lines = [torch.arange(size // stride) + 0.5 for stride in strides]
        cells = [torch.cartesian_prod(line, line).flip(1).T for line in lines]
        steps = [
            torch.full((len(line) ** 2,), float(n)) for line, n in zip(lines, strides, strict=True)
        ]
        self.centres, self.strides = torch.cat(cells, 1)[None], torch.cat(steps)
        self.values = torch.arange(float(bins)).view(1, bins, 1, 1)

    def forward(self, maps: Sequence[Any]) -> Any:
        joined = torch.cat([each.flatten(2) for each in maps], 2)
        sides, logits = joined.split([4 * self.bins, int(joined.shape[1]) - 4 * self.bins], 1)
        odds = sides.view(1, 4, self.bins, -1).transpose(1, 2).softmax(1)
        before, after = functional.conv2d(odds, self.values).view(1, 4, -1).split(2, 1)
        low, high = self.centres - before, self.centres + after
        boxes = torch.cat([(low + high) / 2, high - low], 1) * self.strides
        return torch.cat([boxes, logits.sigmoid()], 1)


class Detector(nn.Module):  # type: ignore[misc]
    """The layers of YOLOv8n: 4.4 billion products for an image."""

    size, classes, bins = 640, 80, 16

    def __init__(self) -> None:
        super().__init__()

        def stage(inputs: int, depth: int) -> list[Any]:
            return [_conv_silu(inputs, 2 * inputs, 3, 2), _C2f(2 * inputs, 2 * inputs, depth, True)]

        def head(inputs: int, outputs: int) -> Any:
            convs = _conv_silu(inputs, outputs, 3), _conv_silu(outputs, outputs, 3)
            return nn.Sequential(*convs, nn.Conv2d(outputs, outputs, 1))

        self.fine = nn.Sequential(_conv_silu(3, 16, 3, 2), *stage(16, 1), *stage(32, 2))
        self.middle = nn.Sequential(*stage(64, 2))
        self.coarse = nn.Sequential(*stage(128, 1), _Sppf(256))
        self.ups = nn.ModuleList([_C2f(384, 128), _C2f(192, 64)])
        self.shrinks = nn.ModuleList(_conv_silu(width, width, 3, 2) for width in (64, 128))
        self.downs = nn.ModuleList([_C2f(192, 128), _C2f(384, 256)])
        self.boxes = nn.ModuleList(head(width, 4 * self.bins) for width in (64, 128, 256))
        self.scores = nn.ModuleList(head(width, self.classes) for width in (64, 128, 256))
        self.decode = _Decode(self.size, (8, 16, 32), self.bins)

    def forward(self, x: Any) -> Any:
        maps = [self.fine(x)]
        maps.append(self.middle(maps[0]))
        maps.append(self.coarse(maps[1]))
        for level, block in zip((1, 0), self.ups, strict=True):
            enlarged = functional.interpolate(maps[level + 1], scale_factor=2.0)
            maps[level] = block(torch.cat([enlarged, maps[level]], 1))
        for level, shrink, block in zip((1, 2), self.shrinks, self.downs, strict=True):
            maps[level] = block(torch.cat([shrink(maps[level - 1]), maps[level]], 1))
        heads = zip(maps, self.boxes, self.scores, strict=True)
        return self.decode([torch.cat([boxes(x), scores(x)], 1) for x, boxes, scores in heads])


class UNet(nn.Module):  # type: ignore[misc]
    """Five levels, of 32 to 512 channels: 12 billion products for an image."""

    size, classes = 256, 4

    def __init__(self) -> None:
        super().__init__()

        def conv_relu(inputs: int, outputs: int) -> list[Any]:
            return [
                nn.Conv2d(inputs, outputs, 3, 1, 1, bias=False),
                nn.BatchNorm2d(outputs),
                nn.ReLU(),
            ]

        def block(inputs: int, outputs: int) -> Any:
            return nn.Sequential(*conv_relu(inputs, outputs), *conv_relu(outputs, outputs))

        widths = 32, 64, 128, 256
        self.first = block(3, widths[0])
        self.encoders = nn.ModuleList(block(n, 2 * n) for n in widths)
        self.ups = nn.ModuleList(nn.ConvTranspose2d(2 * n, n, 2, 2) for n in reversed(widths))
        self.decoders = nn.ModuleList(block(2 * n, n) for n in reversed(widths))
        self.head = nn.Conv2d(widths[0], self.classes, 1)

    def forward(self, x: Any) -> Any:
        x, skips = self.first(x), []
        for encoder in self.encoders:
            skips.append(x)
            x = encoder(functional.max_pool2d(x, 2))
        for up, decoder in zip(self.ups, self.decoders, strict=True):
            x = decoder(torch.cat([up(x), skips.pop()], 1))
        return self.head(x)


NETWORKS: dict[str, Any] = {"yolo": Detector, "unet": UNet}


def draw_images(name: str) -> list[Array]:
    """Batches of one, from 0 to 1, with detail at each scale as photos have."""
    size, rng = NETWORKS[name].size, np.random.default_rng(0)

    def draw() -> Array:
        layers = [
            rng.random((1, 3, size // n, size // n)).repeat(n, 2).repeat(n, 3)
            for n in (1, 4, 16, 64)
        ]
        return np.asarray(np.mean(layers, 0), np.float32)

    return [draw() for _ in range(3)]


class _Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, images: Sequence[Array]) -> None:
        self.feeds = ({_INPUT: image} for image in images)

    def get_next(self) -> dict[str, Array] | None:
        return next(self.feeds, None)


def _export(name: str, images: Sequence[Array], path: Path) -> None:
    torch.manual_seed(0)
    network = NETWORKS[name]()
    for norm in network.modules():
        if isinstance(norm, nn.BatchNorm2d):
            norm.momentum = None
            # Without a shift, a deep random network magnifies roundings until they are all noise.
            nn.init.normal_(norm.bias, 1, 0.5)
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for image in images:
            network(example := torch.from_numpy(image))
        torch.onnx.export(
            network.eval(), (example,), path, input_names=[_INPUT], opset_version=17, dynamo=False
        )


def quantized_model(name: str, cache: Path) -> Path:
    """In QDQ form, with u8 activations and i8 weights per channel."""
    path = cache / name / f"{name}.qdq.onnx"
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        source, draft, images = (
            Path(folder) / "float.onnx",
            Path(folder) / path.name,
            draw_images(name),
        )
        _export(name, images, source)
        # Boxes in pixels and scores from 0 to 1 cannot share a scale, so decoding stays float.
        decoding = [n.name for n in onnx.load(source).graph.node if n.name.startswith("/decode/")]
        quantization.quantize_static(
            source,
            draft,
            _Calibration(images),
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
            nodes_to_exclude=decoding,
        )
        draft.replace(path)
    return path
