"""Runs each case of a file as the body of a kernel, and prints what happens.

A case starts with a line `//--- NAME [OPTION=VALUE]...`. PTX lines count from that line, as 1.
%t is the thread and %b the block. %in has 1024 bytes whose words count from 0, and %out has a word
for each thread, at %mine. `tile` is 4096 bytes of shared memory, and `dynamic` the launch's.
With `show=N`, the first N threads' values of %r0 are printed. With `tma=1`, %map is a tensor map
of %in, as 32 rows of 32 bytes, with a swizzled box of 8 rows.
"""

import ctypes
import re
import struct
import sys
from pathlib import Path

from driver import DriverError, call, download, get, launch, load, start, upload

KERNEL = """.version {version} .target {chip} .address_size 64
.shared .align 16 .b8 tile[4096]; .extern .shared .align 16 .b8 dynamic[];
.const .u32 table[2] = {{7, 9}}; .global .u16 counts[3] = {{5, 6}};
.entry {name}(.param .u64 in, .param .u64 out, .param .u64 map) {{
.reg .pred %p<9>; .reg .b16 %h<9>; .reg .b32 %r<9>, %t, %b; .reg .b64 %d<9>, %in, %out, %mine;
ld.param.u64 %in, [in]; ld.param.u64 %out, [out]; mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x;
mad.wide.u32 %mine, %t, 4, %out;""".replace("\n", " ")


def upload_map(address):
    memory = ctypes.create_string_buffer(192)
    aligned = ctypes.addressof(memory) + -ctypes.addressof(memory) % 64
    layout = [struct.pack(*one) for one in [("2Q", 32, 32), ("Q", 32), ("2I", 32, 8), ("2I", 1, 1)]]
    call("cuTensorMapEncodeTiled", aligned, 0, 2, address, *layout, 0, 1, 0, 0)
    return upload(ctypes.string_at(aligned, 128))


def run(name, body, blocks=1, threads=32, shared=0, show=0, free=0, tma=0, **header):
    header = {"chip": "sm_90", "version": "8.0", **header}
    ending = "st.global.b32 [%mine], %r0; }" if show else "}"
    opening = ".reg .b64 %map; ld.param.u64 %map, [map];" if tma else ""
    module = load(KERNEL.format(name=name, **header) + opening + "\n" + body + ending)
    source, target = upload(struct.pack("256I", *range(256))), get("cuMemAlloc_v2", 4 * threads)
    tensor_map = upload_map(source) if tma else 0
    if free:
        call("cuMemFree_v2", source)
    launch(module, name, [source, target, tensor_map], (blocks, 1, 1), (threads, 1, 1), shared)
    call("cuCtxSynchronize")
    words = struct.unpack(f"{show}I", download(target, 4 * show))
    return " ".join(f"{word:x}" for word in words) or "ok"


for case in re.split("^//--- ", Path(sys.argv[1]).read_text(), flags=re.MULTILINE)[1:]:
    title, body = case.split("\n", 1)
    name, *words = title.split()
    options = {k: int(v) if v.isdigit() else v for k, v in (word.split("=") for word in words)}
    start()
    try:
        print(f"{name}: {run(name, body, **options)}", flush=True)
    except DriverError as error:
        print(f"{name}: {error}", flush=True)
    call("cuDevicePrimaryCtxRelease_v2", 0)
