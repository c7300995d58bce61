"""Builds a function of qops ops together with the arrays to call it with.

program = Program()
x = program.tensor(codes, Quantized("u8", 0.1, 128))
y = program.op("relu", [x], x.element, x.shape)
(codes,) = program.run(y, "host")
"""

import subprocess
from dataclasses import dataclass, replace

import numpy as np

import qops

STORAGE = {"i8": np.int8, "u8": np.uint8, "i32": np.int32}
PLAIN = {"float32": "f32", "int8": "i8", "uint8": "i8", "int32": "i32", "int64": "i64"}
PLAIN["float16"] = "f16"

#: From NCHW to each layout's order of dimensions, for images and filters alike.
TO_LAYOUT = {
    "nchw": lambda a: a,
    "nhwc": lambda a: np.moveaxis(a, -3, -1),
    "nchw4": lambda a: np.moveaxis(
        a.reshape(*a.shape[:-3], a.shape[-3] // 4, 4, *a.shape[-2:]), -3, -1
    ),
}


@dataclass(frozen=True)
class Quantized:
    """An element type with its parameters, which are "static", "given" at run time or "chosen"."""

    storage: str
    scale: object = 1.0
    zero_point: object = 0
    axis: int | None = None
    known: str = "static"
    narrow: tuple[int, int] | None = None

    @property
    def params(self):
        scale = np.array(self.scale, np.float32)
        return scale, np.broadcast_to(self.zero_point, scale.shape).astype(np.int32)

    @property
    def range(self):
        limits = np.iinfo(STORAGE[self.storage])
        return self.narrow or (limits.min, limits.max)

    def dequantize(self, codes):
        """The real values, in f64."""
        along_axis = [-1 if dim == self.axis else 1 for dim in range(codes.ndim)]
        scale, zero_point = (part.reshape(along_axis) for part in self.params)
        return (codes.astype(np.float64) - zero_point) * scale

    def __str__(self):
        if self.known != "static":
            axis = "" if self.axis is None else f", axis = {self.axis}"
            return f"!qops.dynamic<{self.storage}{axis}>"
        scales, zero_points = (part.ravel().tolist() for part in self.params)
        pairs = ", ".join(f"{s:.16e}:{z}" for s, z in zip(scales, zero_points, strict=True))
        head = self.storage + ("<{}:{}>".format(*self.narrow) if self.narrow else "") + ":f32"
        if self.axis is None:
            return f"!quant.uniform<{head}, {pairs}>"
        return f"!quant.uniform<{head}:{self.axis}, {{{pairs}}}>"


@dataclass(frozen=True)
class Rowwise:
    bits: int
    format: str

    def __str__(self):
        return f"!qops.rowwise<{self.bits}, {self.format}>"


ROW_FORMATS = [
    Rowwise(8, "separate"),
    Rowwise(8, "fused"),
    Rowwise(4, "fused"),
    Rowwise(2, "fused"),
]


@dataclass(frozen=True)
class Blocked:
    codes: str
    block: int
    scales: str = "f32"
    zero_points: bool = False
    transposed: bool = False

    @property
    def bits(self):
        return int(self.codes[1:])

    def __str__(self):
        flags = ", zero_points" * self.zero_points + ", transposed" * self.transposed
        return f"!qops.blocked<{self.codes}, {self.block}, {self.scales}{flags}>"


def is_dynamic(element):
    return isinstance(element, Quantized) and element.known != "static"


@dataclass(frozen=True)
class Tensor:
    name: str
    #: A `Quantized`, a `Rowwise`, a `Blocked` or the name of a plain type.
    element: object
    shape: tuple
    #: The dimensions that the type shows as `?`.
    hidden: tuple = ()

    @property
    def type(self):
        sizes = ("?" if dim in self.hidden else size for dim, size in enumerate(self.shape))
        return f"tensor<{''.join(f'{size}x' for size in sizes)}{self.element}>"


class Program:
    def __init__(self):
        self.arguments, self.inputs, self.lines = [], [], []

    def copy(self):
        other = Program()
        other.arguments, other.inputs = list(self.arguments), list(self.inputs)
        other.lines = list(self.lines)
        return other

    def tensor(self, array, element=None, *, constant=False, hidden=()):
        """An argument or a constant. A row-wise or blocked `array` holds the f32 values."""
        array = np.array(array, order="C")
        tensor = Tensor("", element or PLAIN[array.dtype.name], array.shape, tuple(hidden))
        if isinstance(element, Rowwise | Blocked):
            parts = quantize_rows(array, element)
        else:
            parts = [array, *element.params] if is_dynamic(element) else [array]
        if constant:
            return self._constant(replace(tensor, hidden=()), parts)
        self.arguments.append(replace(tensor, name=f"%arg{len(self.arguments)}"))
        self.inputs += parts
        return self.arguments[-1]

    def op(self, mnemonic, operands, element, shape, hidden=(), /, *, text="", **clauses):
        """A `qops` op, after whose operands come `text` and the clauses that are not `None`."""
        result = Tensor("", element, tuple(shape), tuple(hidden))
        typed = list(operands)
        for keyword, clause in clauses.items():
            if isinstance(clause, Tensor):
                clause = [clause]
            if clause is True:
                text += f" {keyword}"
            elif isinstance(clause, list) and clause and isinstance(clause[0], Tensor):
                text += f" {keyword}({', '.join(tensor.name for tensor in clause)})"
                typed += clause
            elif clause is not None and clause is not False:
                text += f" {keyword} = {clause}"
        names = ", ".join(tensor.name for tensor in operands)
        types = ", ".join(tensor.type for tensor in typed)
        return self.emit(result, f"qops.{mnemonic} {names}{text} : ({types}) -> {result.type}")

    def params(self, element, *, constant=False):
        """The `params` clause that a result of type `element` needs, or `None`."""
        if not is_dynamic(element) or element.known == "chosen":
            return None
        return [self.tensor(part, constant=constant) for part in element.params]

    def emit(self, result, op):
        result = replace(result, name=f"%{len(self.lines)}")
        self.lines.append(f"  {result.name} = {op}\n")
        return result

    def text(self, *results, prepared=(), attributes=""):
        """The function. The arguments in `prepared` are marked `qops.constant`."""
        arguments = ", ".join(
            f"{tensor.name}: {tensor.type}" + " {qops.constant}" * (tensor in prepared)
            for tensor in self.arguments
        )
        names = ", ".join(tensor.name for tensor in results)
        types = ", ".join(tensor.type for tensor in results)
        body = "".join(self.lines)
        head = f"func.func @main({arguments}) -> ({types})"
        if attributes:
            head += f" attributes {{{attributes}}}"
        return f"{head} {{\n{body}  return {names} : {types}\n}}\n"

    def run(self, result, target, threads=1):
        """The arrays that `result` is at the function boundary."""
        function = qops.compile(self.text(result), target=target, threads=threads)
        return as_list(function(*self.inputs))

    def _constant(self, tensor, parts):
        if isinstance(tensor.element, str):
            data = f'"0x{parts[0].tobytes().hex()}"' if parts[0].size else ""
            return self.emit(tensor, f"arith.constant dense<{data}> : {tensor.type}")
        parts = [self.tensor(part, constant=True) for part in parts]
        if isinstance(tensor.element, Rowwise | Blocked) or is_dynamic(tensor.element):
            return self.op("wrap", parts, tensor.element, tensor.shape)
        return self.emit(tensor, f"quant.scast {parts[0].name} : {parts[0].type} to {tensor.type}")


def as_list(results):
    return list(results) if isinstance(results, tuple) else [results]


def quantize_rows(values, rowwise):
    program = Program()
    table = program.op("quantize", [program.tensor(values)], rowwise, values.shape)
    return program.run(table, "reference")


def with_schedule(text, schedule, attribute="qops.cpu_schedule"):
    return text.replace(" {\n", f' attributes {{{attribute} = "{schedule}"}} {{\n', 1)


def lower_to_vector(text, target):
    command = ["qops-opt", f"--qops-to-vector=target={target}"]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def run_emulated(text, inputs, target, folder):
    """The one result of `text`, from the schedules of a target that this machine may lack."""
    (folder / "model.mlir").write_text(text)
    command = ["qops-run", "model.mlir", "--target", target, "--emulate"]
    for index, array in enumerate(inputs):
        np.save(folder / f"{index}.npy", array)
        command += ["--input", f"{index}.npy"]
    subprocess.run([*command, "--output", "y.npy"], cwd=folder, check=True)
    return np.load(folder / "y.npy")
