"""Times other forms of a layer beside the plain one, to see that they get a kernel as good."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from case import Case
from layers import ImageOp, Layer, Shape, Variant
from tables import caption, count_threads, header, row
from timing import time_in_turns

#: Of ResNet-50. A per-sample conv needs two samples to differ from a plain one.
SHAPES = [Shape(128, 128, image=28, kernel=3, batch=2), Shape(512, 128, image=28, batch=2)]

VARIANTS = {
    "NCHW4": Variant(layout="nchw4"),
    "NCHW": Variant(layout="nchw"),
    "s8 activations": Variant(signed_activations=True),
    "weight zero points": Variant(weight_zero_points=True),
    "run-time parameters of the input and result": Variant(run_time_activation_parameters=True),
    "run-time parameters of the weights too": Variant(
        run_time_activation_parameters=True, run_time_weight_parameters=True
    ),
    "per-sample filters": Variant(per_sample=True),
    "`?` batch": Variant(dynamic_batch=True),
    "`?` height and width": Variant(dynamic_image=True),
    "prepared weights": Variant(prepared=True),
    "weights that change on each call": Variant(changing_weights=True),
}

#: Sides, and the channels that a ResNet has at each.
IMAGES = {2: 128, 7: 512, 14: 256, 56: 64}

#: Each makes its op from the shape of a 1x1 conv.
SIZED_OPS: dict[str, Callable[[Shape, Variant], Case]] = {
    "1x1 conv": Layer,
    "1x1/2 conv": lambda s, v: Layer(replace(s, stride=2), v),
    "3x3 conv": lambda s, v: Layer(replace(s, kernel=3), v),
    "3x3/2 conv": lambda s, v: Layer(replace(s, kernel=3, stride=2), v),
    "depthwise 3x3": lambda s, v: Layer(replace(s, kernel=3, groups=s.inputs), v),
    "max pool 3x3/2": lambda s, v: ImageOp("max_pool2d", replace(s, kernel=3, stride=2), v),
    "average pool 3x3": lambda s, v: ImageOp("avg_pool2d", replace(s, kernel=3), v),
    "global pool": lambda s, v: ImageOp("avg_pool2d", s, v),
    "add": lambda s, v: ImageOp("add", s, v),
    "FC, a row for each pixel": lambda s, v: Layer(replace(s, image=1, batch=s.image**2), v),
}


def _measure(shape: Shape, names: Sequence[str], seconds: float) -> list[str]:
    """A column: the plain layer's rate, then each variant's share of it."""
    layers = {"plain": Layer(shape)} | {name: Layer(shape, VARIANTS[name]) for name in names}
    functions = {name: layer.compile() for name, layer in layers.items()}
    calls = [layer.rotate(functions[name], layer.samples) for name, layer in layers.items()]
    plain, *times = time_in_turns(calls, seconds * len(calls) / 2)
    for name, layer in layers.items():
        layer.check(f"{shape}, {name}", functions[name])
    rate = layers["plain"].work / plain / 1e9
    return [f"{rate:.0f} GOPS", *(f"{plain / t:.2f}" for t in times)]


def tabulate(
    names: Sequence[str], seconds: float, shapes: Sequence[Shape] = SHAPES
) -> Iterator[str]:
    yield header("variant", *map(str, shapes))
    columns = [_measure(shape, names, seconds) for shape in shapes]
    for cells in zip(["plain", *names], *columns, strict=True):
        yield row(*cells)
    yield caption(count_threads(1))


def _compare_sizes(name: str, shape: Shape, layout: str, seconds: float) -> str:
    static = Variant(layout=layout)
    dynamic = replace(static, dynamic_batch=True, dynamic_image=True)
    cases = [SIZED_OPS[name](shape, variant) for variant in (static, dynamic)]
    functions = [case.compile() for case in cases]
    pairs = list(zip(cases, functions, strict=True))
    times = time_in_turns([case.rotate(f, case.samples) for case, f in pairs], seconds)
    cases[1].check(f"{name}, {shape}, {layout}", functions[1])
    return f"{times[1] / times[0]:.2f}"


def tabulate_sizes(
    names: Sequence[str], seconds: float, images: dict[int, int] = IMAGES
) -> Iterator[str]:
    """The time of an op with a `?` batch, height and width, over that with static ones."""
    columns = [
        (Shape(channels, channels, image=side), layout)
        for layout in ("nhwc", "nchw")
        for side, channels in images.items()
    ]
    yield header("op", *(f"{layout.upper()} {s.image}x{s.image}" for s, layout in columns))
    for name in names:
        yield row(name, *(_compare_sizes(name, *c, seconds / len(columns)) for c in columns))
    yield caption(count_threads(1))
