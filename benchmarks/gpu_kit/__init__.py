"""Checks and times compiled qops libraries on a GPU.

`pack` and `sources` make a kit, and need a build of qops. The rest travels in it, and needs NumPy.
The models and the rules also need the Python package of qops.

## The GPU kit's cases and method

The cases are `corners/*`, every op at its corners; `random/*`, chains of ops on good and bad
inputs; `dp4a/*`, those of both that have a conv, with `--dp4a`; and the layers that are timed:
`resnet50-batch1/*`, `resnet50-batch64/*`, `bert/*` and `embedding/*`. Each runs in a child process,
so a crash or a hang costs one case.

`--cases` adds `extra/*`. Each `NAME.mlir` has a `@main`, and its `NAME.npz` holds `in0, in1, ...`
and `out0, out1, ...`. A line `// tolerance: steps=1` or `// tolerance: atol=A rtol=R` loosens the
comparison, and `// error: WORD` expects a message with that word.

- Convs and FCs are int8 in NHWC with a bias and a relu, per-tensor scales and zero points of 0,
  which every peer can compute. Both sides pack their weights beforehand, and caches are warm.
- cuDNN runs by its fixed function in NHWC, NCHW4 and NCHW32, and as a graph of operations. Changes
  of layout are not timed. cuBLASLt runs the FCs and the 1x1 convs of stride 1, also without the
  epilogue. A peer's fastest algorithm whose result is within 2 steps of ours counts.
- The finalists take turns for 15 rounds, and the median counts. A turn is 20 calls to warm up, then
  20 between two events, as one CUDA graph or else queued behind other work.
- For embedding bags, which read a table of 1 GiB at random, the ratio is our bytes per second over
  those of a copy.
"""
