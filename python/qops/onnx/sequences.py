"""ONNX's sequences, which scripted models use for Python's lists.

The IR has no such type. The importer keeps track of the elements, and a run of them whose length is
symbolic is one tensor with a row for each.
"""

from dataclasses import dataclass

from qops.onnx.constants import Tensor


@dataclass(frozen=True, eq=False)
class Rows:
    """One element for each index of the first dimension."""

    tensor: Tensor


class Earlier:
    """In the body of a loop, the elements that were there before this iteration."""


@dataclass(frozen=True, eq=False)
class TensorList:
    parts: tuple[Tensor | Rows | Earlier, ...] = ()


#: What a name in a graph stands for.
Item = Tensor | TensorList
