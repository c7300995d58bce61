"""The networks in PyTorch: its own kernels, op by op, with nothing quantized."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import torch
from torch.nn import functional

from .device import Array, Call
from .networks import EPSILON, Framework, Heads, Layer, Network, Tensor


class Torch(Framework):
    """Makes each weight on its first use."""

    def __init__(self, device: str, dtype: "torch.dtype") -> None:
        self._device, self._dtype = device, dtype
        self._weights = cache(lambda layer: self.upload(layer.draw_weights(), is_image=True))
        self._bias = cache(lambda layer: self.upload(layer.draw_bias()))
        self._dequantized = cache(self._dequantize)
        self._filled = cache(lambda width, value: self.upload(np.full(width, value, np.float32)))
        self._rotation = cache(self._make_rotation)

    def upload(self, array: Array, *, is_image: bool = False) -> Tensor:
        tensor = torch.from_numpy(array).to(self._device)
        tensor = tensor.to(self._dtype) if tensor.is_floating_point() else tensor
        if is_image and array.ndim == 4:
            return tensor.contiguous(memory_format=torch.channels_last)
        return tensor

    def _dequantize(self, layer: Layer) -> Tensor:
        pairs, scales = map(self.upload, layer.draw_blocks())
        codes = torch.stack([pairs & 15, pairs >> 4], dim=-1).flatten(-2)
        return ((codes.to(self._dtype) - 8) * scales[..., None]).flatten(1)

    def _make_rotation(self, heads: Heads) -> tuple[Tensor, Tensor]:
        angles = heads.list_angles()
        cosines, sines = np.cos(angles), np.sin(angles)
        return self.upload(np.hstack([cosines, cosines])), self.upload(np.hstack([-sines, sines]))

    def add(self, x: Tensor, y: Tensor) -> Tensor:
        return x + y

    def relu(self, x: Tensor) -> Tensor:
        return x.relu_()

    def gelu(self, x: Tensor) -> Tensor:
        return functional.gelu(x)

    def swiglu(self, gate: Tensor, x: Tensor) -> Tensor:
        return functional.silu(gate) * x

    def conv(self, x: Tensor, layer: Layer, stride: int) -> Tensor:
        padding = layer.shape[-1] // 2
        return functional.conv2d(x, self._weights(layer), self._bias(layer), stride, padding)

    def max_pool(self, x: Tensor) -> Tensor:
        return functional.max_pool2d(x, 3, 2, 1)

    def mean_of_pixels(self, x: Tensor) -> Tensor:
        return functional.adaptive_avg_pool2d(x, 1).flatten(1)

    def linear(self, x: Tensor, layer: Layer) -> Tensor:
        return functional.linear(x, self._weights(layer), self._bias(layer))

    def linear_in_blocks(self, x: Tensor, layer: Layer) -> Tensor:
        return functional.linear(x, self._dequantized(layer))

    def embed(self, ids: Tensor, words: Layer, positions: Layer) -> Tensor:
        return functional.embedding(ids, self._weights(words)) + self._weights(positions)

    def layer_norm(self, x: Tensor, width: int) -> Tensor:
        parameters = self._filled(width, 1), self._filled(width, 0)
        return functional.layer_norm(x, (width,), *parameters, EPSILON)

    def rms_norm(self, x: Tensor, width: int) -> Tensor:
        return functional.rms_norm(x, (width,), self._filled(width, 1), EPSILON)

    def attend(self, qkv: Sequence[Tensor], heads: Heads) -> Tensor:
        return _join(functional.scaled_dot_product_attention(*_split(qkv, heads)))

    def attend_causally(
        self, qkv: Sequence[Tensor], heads: Heads, pasts: Sequence[Tensor]
    ) -> Tensor:
        q, k, v = _split(qkv, heads)
        cosines, sines = self._rotation(heads)
        q, k = (torch.addcmul(x * cosines, x.roll(heads.depth // 2, -1), sines) for x in (q, k))
        if pasts:
            k, v = (torch.cat(pair, dim=2) for pair in zip(pasts, (k, v), strict=True))
        y = functional.scaled_dot_product_attention(q, k, v, is_causal=not pasts, enable_gqa=True)
        return _join(y)


def _split(tensors: Sequence[Tensor], heads: Heads) -> list[Tensor]:
    return [x.unflatten(-1, (-1, heads.depth)).transpose(1, 2) for x in tensors]


def _join(x: Tensor) -> Tensor:
    return x.transpose(1, 2).flatten(2)


def bind(network: Network, device: str, dtype: "torch.dtype") -> Callable[[], Tensor]:
    framework = Torch(device, dtype)
    first, *others = network.make_inputs()
    inputs = [framework.upload(first, is_image=True), *map(framework.upload, others)]
    return lambda: network.forward(framework, *inputs)


def capture_in_fp16(network: Network, stream: int) -> tuple[Call, Array]:
    """A call that replays the network's CUDA graph on `stream`, and its result."""
    torch.backends.cudnn.benchmark = True
    ours, graph = torch.cuda.ExternalStream(stream), torch.cuda.CUDAGraph()
    with torch.cuda.stream(ours):
        forward = bind(network, "cuda", torch.float16)
        # The first calls make the weights, and let cuDNN choose its kernels.
        for _ in range(3):
            forward()
    with torch.cuda.graph(graph, stream=ours, capture_error_mode="relaxed"):
        result = forward()

    def replay(_keep_alive: object = (forward, result)) -> None:
        with torch.cuda.stream(ours):
            graph.replay()

    replay()
    ours.synchronize()
    return replay, result.float().cpu().numpy()
