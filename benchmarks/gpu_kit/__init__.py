"""Checks and times compiled qops libraries on a GPU; docs/gpu-kit.md is the manual.

`pack` and `sources` make a kit, and need a build of qops. The rest travels in it, and needs NumPy.
The models and the rules also need the Python package of qops.
"""
