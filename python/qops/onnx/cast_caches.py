"""Names the KV caches that a model converts on their way in and out, and so copies on each call.

ONNX Runtime's converter to float16 writes those with `keep_io_types`. The casts round the whole
past, so the present is not that past with rows appended.
"""

import onnx

#: The positions of each past among a node's inputs, and of its present among the outputs.
_CACHES = {
    "Attention": [(4, 1), (5, 2)],
    "Concat": [(0, 0)],
    "GroupQueryAttention": [(3, 1), (4, 2)],
    "MultiHeadAttention": [(6, 1), (7, 2)],
}
_REMARK = "its cache is copied on each call: the model casts it from its input and to its output"


def find_cast_caches(graph: onnx.GraphProto) -> list[tuple[str, str]]:
    """The location and the remark of each node that appends to one."""
    input_types = {info.name: info.type.tensor_type.elem_type for info in graph.input}
    outputs = {info.name for info in graph.output}
    pasts, presents = set[str](), set[str]()
    for cast in (node for node in graph.node if node.op_type == "Cast"):
        target = next((each.i for each in cast.attribute if each.name == "to"), None)
        if any(input_types.get(name, target) != target for name in cast.input):
            pasts.update(cast.output)
        if outputs.intersection(cast.output):
            presents.update(cast.input)
    return [
        (node.name or node.output[0], _REMARK)
        for node in graph.node
        if any(
            pasts.intersection(node.input[past : past + 1])
            and presents.intersection(node.output[present : present + 1])
            for past, present in _CACHES.get(node.op_type, ())
        )
    ]
