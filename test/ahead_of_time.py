"""Compile each Triton kernel as its caller would launch it, for the GPU that the argument names, and list them."""

import sys

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import JITFunction, mangle_type

from uie_ros.bench.scans import problem
from uie_ros.kernels import frame_triton, scan_triton


def compile_instead(kernel, *arguments, grid, warmup, **named):
    options = {name: named.pop(name) for name in list(named) if name not in kernel.arg_names}
    values = dict(zip(kernel.arg_names, arguments, strict=False)) | named
    constants = {p.name: values[p.name] for p in kernel.params if p.is_constexpr}
    signature = {name: "constexpr" if name in constants else mangle_type(values[name]) for name in kernel.arg_names}
    source = triton.compiler.ASTSource(kernel, signature, constants)
    compiled = triton.compile(source, GPUTarget("cuda", int(sys.argv[1]), 32), options)
    assert compiled.asm["cubin"] and f".target sm_{sys.argv[1]}" in compiled.asm["ptx"]
    print(kernel.__name__)


JITFunction.run = compile_instead
u, *rest = problem(8, 96, torch.device("cpu"))
scan_triton.scan(u.to(getattr(torch, sys.argv[2])).requires_grad_(), *rest).sum().backward()
for dtype in (torch.uint8, torch.uint16):
    frame = torch.zeros(48, 64, 3, dtype=dtype)
    frame_triton.thumbnail(frame, 64)
    for black in (None, torch.zeros(1)):
        frame_triton.recolour(frame, torch.zeros(8, 8, 3, 4), black)
