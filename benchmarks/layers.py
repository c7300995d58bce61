"""Conv and FC layers: u8 x s8 with per-channel weights, a bias and a relu in NHWC, or in fp16."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from case import (
    INPUT_SCALE,
    INPUT_ZERO,
    Array,
    Case,
    Inputs,
    draw_codes,
    module_of,
    place,
    tensor_type,
    uniform_type,
)

import qops


@dataclass(frozen=True)
class Shape:
    """A conv of a square image, with "same" padding. Without an image it is an FC."""

    inputs: int
    outputs: int
    image: int = 1
    kernel: int = 1
    stride: int = 1
    groups: int = 1
    batch: int = 1

    @property
    def padding(self) -> int:
        return self.kernel // 2

    @property
    def is_fully_connected(self) -> bool:
        return self.image == 1

    @property
    def is_matrix_product(self) -> bool:
        return self.kernel == self.stride == self.groups == 1

    def pixels(self, stride: int = 1) -> tuple[int, int, int]:
        """N, H and W. An FC's batch is a row of pixels, so that a peer can run it as a conv."""
        size = -(-self.image // stride)
        return (1, 1, self.batch) if self.is_fully_connected else (self.batch, size, size)

    def __str__(self) -> str:
        channels = f"{self.inputs} to {self.outputs}"
        if self.is_fully_connected:
            return f"{channels}, batch {self.batch}"
        window = f"{self.kernel}x{self.kernel}" + (f"/{self.stride}" if self.stride > 1 else "")
        batch = f", batch {self.batch}" if self.batch > 1 else ""
        return f"{window}, {channels} on {self.image}x{self.image}{batch}"


@dataclass(frozen=True)
class Variant:
    """How a layer departs from the plain one. Peers run only the plain one."""

    layout: str = "nhwc"
    signed_activations: bool = False
    weight_zero_points: bool = False
    run_time_activation_parameters: bool = False
    run_time_weight_parameters: bool = False
    per_sample: bool = False
    dynamic_batch: bool = False
    dynamic_image: bool = False
    prepared: bool = False
    changing_weights: bool = False

    def hide_sizes(self, shape: Sequence[int]) -> list[int | str]:
        """The sizes of an activation's type."""
        hidden = [0] if self.dynamic_batch else []
        if self.dynamic_image and len(shape) > 2:
            hidden += [1, 2] if self.layout == "nhwc" else [2, 3]
        return ["?" if dim in hidden else size for dim, size in enumerate(shape)]


PLAIN = Variant()


def _to_layout(channels_last: Array, layout: str) -> Array:
    """For images and filters alike."""
    if layout == "nchw4":
        return np.moveaxis(channels_last.reshape(*channels_last.shape[:-1], -1, 4), -2, -4)
    return np.moveaxis(channels_last, -1, -3) if layout == "nchw" else channels_last


class Layer(Case):
    """The result's zero point is its lowest value, so a peer's saturation is the relu."""

    def __init__(self, shape: Shape, variant: Variant = PLAIN) -> None:
        rng = np.random.default_rng(0)
        self.shape, self.variant = shape, variant
        self.x = draw_codes(rng, (*shape.pixels(), shape.inputs))
        self._draw_weights(rng)
        self.bias = rng.integers(-2000, 2000, shape.outputs, dtype=np.int32)
        depth = shape.kernel**2 * shape.inputs // shape.groups
        # Four standard deviations of the result fill its range.
        self.result_scale = np.float32(np.sqrt(depth) / 80)
        self.result_shape = (*shape.pixels(shape.stride), shape.outputs)

        module, inputs, self._constants = self._write_module()
        if variant.changing_weights:
            for position, constant in self._constants.items():
                inputs.insert(position, constant)
        elif not variant.prepared:
            module.freeze(self._constants)
        work = 2 * int(np.prod(self.result_shape)) * depth
        super().__init__(module, [inputs], work)

    def _draw_weights(self, rng: np.random.Generator) -> None:
        """Trained filters are bell-shaped with heavy tails, and each is scaled to fill a byte."""
        s = self.shape
        samples = [s.batch] if self.variant.per_sample else []
        real = rng.standard_t(8, (*samples, s.outputs, s.kernel, s.kernel, s.inputs // s.groups))
        filters = np.moveaxis(real, -4, 0).reshape(s.outputs, -1)
        low, high = filters.min(axis=1), filters.max(axis=1)
        if self.variant.weight_zero_points:
            scales = (high - low) / 254
            zero_points = np.rint(-127 - low / scales)
        else:
            scales, zero_points = np.maximum(-low, high) / 127, np.zeros(s.outputs)
        codes = np.rint(real / scales[:, None, None, None]) + zero_points[:, None, None, None]
        self.w = np.clip(codes, -127, 127).astype(np.int8)
        self.scales, self.zero_points = scales.astype(np.float32), zero_points.astype(np.int32)

    def _arrange(self, array: Array) -> Array:
        if self.shape.is_fully_connected:
            return array.reshape(-1, array.shape[-1])
        return _to_layout(array, self.variant.layout)

    def _activation_type(self, array: Array, scale: np.float32, zero_point: int) -> str:
        storage = "i8" if self.variant.signed_activations else "u8"
        element = uniform_type(storage, scale, zero_point)
        if self.variant.run_time_activation_parameters:
            element = f"!qops.dynamic<{storage}>"
        return tensor_type(self.variant.hide_sizes(array.shape), element)

    def _weight_element(self) -> str:
        axis = int(self.variant.per_sample)
        if self.variant.run_time_weight_parameters:
            return f"!qops.dynamic<i8, axis = {axis}>"
        pairs = ", ".join(
            f"{s:.9e}:{z}" for s, z in zip(self.scales, self.zero_points, strict=True)
        )
        return f"!quant.uniform<i8:f32:{axis}, {{{pairs}}}>"

    def _op(self) -> str:
        s, v = self.shape, self.variant
        operands = "%x, %w bias(%b)" + (" params(%s, %z)" * v.run_time_activation_parameters)
        if s.is_fully_connected:
            return f"fully_connected {operands} activation = relu"
        return (
            f"{'batch_conv2d' if v.per_sample else 'conv2d'} {operands} strides = {[s.stride] * 2} "
            f"padding = {[s.padding] * 4} groups = {s.groups} layout = {v.layout} activation = relu"
        )

    def _write_module(self) -> tuple[qops.Module, Inputs, dict[int, Array]]:
        """With the inputs of a call, and the weights and the bias by their positions."""
        v = self.variant
        lowest, storage = (-128, np.int8) if v.signed_activations else (0, np.uint8)
        x = place(self._arrange(self.x).astype(np.int32) + lowest, storage)
        w, y = place(self._arrange(self.w)), self._arrange(np.empty(self.result_shape, storage))
        operands = {
            "x": self._activation_type(x, INPUT_SCALE, INPUT_ZERO + lowest),
            "w": tensor_type(w.shape, self._weight_element()),
            "b": tensor_type(self.bias.shape, "i32"),
        }
        x_parts, y_parts = [x], []
        w_parts = [self.scales, self.zero_points] if v.run_time_weight_parameters else []
        if v.run_time_activation_parameters:
            operands |= {"s": "tensor<f32>", "z": "tensor<i32>"}
            x_parts += [np.array(INPUT_SCALE), np.array(INPUT_ZERO + lowest, np.int32)]
            y_parts += [np.array(self.result_scale), np.array(lowest, np.int32)]
        result = self._activation_type(y, self.result_scale, lowest)
        module = module_of(self._op(), result, operands, ["w", "b"] if v.prepared else [])
        constants = {len(x_parts): w, len(x_parts) + 1 + len(w_parts): self.bias}
        return module, [*x_parts, *w_parts, *y_parts], constants

    def compile(self, threads: int = 1, target: str = "host") -> Callable[..., Any]:
        function = qops.compile(self.module, target, threads)
        if not self.variant.prepared:
            return function
        return partial(function, function.prepare(*self._constants.values()))


class ImageOp(Case):
    """A pool or an add of u8 images. A pool whose `shape` has no window is global."""

    def __init__(self, op: str, shape: Shape, variant: Variant = PLAIN) -> None:
        rng = np.random.default_rng(0)
        element = uniform_type("u8", INPUT_SCALE, INPUT_ZERO)

        def draw(stride: int) -> tuple[Array, str]:
            image = draw_codes(rng, (*shape.pixels(stride), shape.inputs))
            image = place(_to_layout(image, variant.layout))
            return image, tensor_type(variant.hide_sizes(image.shape), element)

        x, type_ = draw(1)
        if op == "add":
            module = module_of("add %x, %z", type_, {"x": type_, "z": type_})
            super().__init__(module, [[x, draw(1)[0]]], 3 * x.size)
            return
        window = (
            f"kernel = {[shape.kernel] * 2} strides = {[shape.stride] * 2} "
            f"padding = {[shape.padding] * 4}"
        )
        result = draw(shape.stride)[1]
        if shape.kernel == 1:
            window = "global"
            pixel = _to_layout(np.empty((shape.batch, 1, 1, shape.inputs)), variant.layout)
            sizes = replace(variant, dynamic_image=False).hide_sizes(pixel.shape)
            result = tensor_type(sizes, element)
        module = module_of(f"{op} %x {window} layout = {variant.layout}", result, {"x": type_})
        super().__init__(module, [[x]], x.size)


class HalfLayer(Case):
    """An FC whose operands are rounded to f16. Its attributes hold them already rounded."""

    def __init__(self, shape: Shape) -> None:
        rng = np.random.default_rng(0)
        sizes = (shape.batch, shape.inputs), (shape.outputs, shape.inputs), (shape.outputs,)
        x, w, b = (place(rng.standard_normal(size, np.float32)) for size in sizes)
        self.x, self.w, self.bias = (place(a.astype(np.float16), np.float32) for a in (x, w, b))
        self.result_shape = (shape.batch, shape.outputs)
        module = module_of(
            "fully_connected %x, %w bias(%b) round_operands = f16",
            tensor_type(self.result_shape, "f32"),
            {name: tensor_type(size, "f32") for name, size in zip("xwb", sizes, strict=True)},
        )
        module.freeze({1: w, 2: b})
        super().__init__(module, [[x]], 2 * shape.batch * w.size)
