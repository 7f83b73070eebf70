"""The selective scan as ONNX's Scan, over all chunks of the sequence at once.

Step by step, a paper-size network would loop 275,000 times; by halving, it would hold gigabytes of states.
"""

from typing import TypeAlias

import onnxscript
import torch
from onnxscript import FLOAT
from onnxscript import opset18 as op
from torch import Tensor
from torch.nn import functional as F

from uie_ros.kernels import scan_portable
from uie_ros.kernels.scan_portable import merged, unfolded

SHORT = 16  # steps that are cheaper written out than in a loop
Floats: TypeAlias = FLOAT[...]  # of any shape

torch.library.define(
    "uie_ros::chunks", "(Tensor delta, Tensor drive, Tensor B, Tensor C, Tensor A, Tensor decay, Tensor zero) -> Tensor"
)
torch.library.register_fake("uie_ros::chunks", lambda delta, *_: torch.empty_like(delta))


def scan(u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, D: Tensor, order: Tensor) -> Tensor:
    """See `uie_ros.kernels.scan`. For tracing only, and for one picture."""
    if (length := u.shape[1]) <= SHORT:
        return scan_portable.scan(u, delta, A, B, C, D, order, scan_portable.step_by_step)
    values, delta, B, C = unfolded(u, delta, B, C, order)
    chunk = 1 << length.bit_length() // 2  # about the square root

    def in_chunks(x: Tensor) -> Tensor:
        """(step, chunk, K, 1, -1)."""
        return F.pad(x[0], (0, 0, 0, 0, 0, -length % chunk)).unflatten(0, (-1, chunk)).transpose(0, 1).unsqueeze(3)

    delta, drive, B, C = map(in_chunks, (delta, delta * values, B, C))
    decay = torch.exp(delta.sum(0) * A)
    y = torch.ops.uie_ros.chunks(delta, drive, B.mT, C, A, decay, torch.zeros_like(A))
    return merged(y.squeeze(3).transpose(0, 1).flatten(0, 1)[None, :length] + D * values, order)


@onnxscript.script(default_opset=op)
def chunks(delta: Floats, drive: Floats, B: Floats, C: Floats, A: Floats, decay: Floats, zero: Floats) -> Floats:
    """Each chunk from a zero state; the states that truly enter the chunks; and each chunk again, for its outputs."""

    @onnxscript.graph()
    def advance(h: Floats, step: Floats, x: Floats, b: Floats, c: Floats):  # type: ignore[no-untyped-def]  # noqa: ANN202
        after = op.Exp(step * A) * h + b * x
        return after, op.MatMul(c, after)

    @onnxscript.graph()
    def carry(entering: Floats, kept: Floats, added: Floats):  # type: ignore[no-untyped-def]  # noqa: ANN202
        return kept * entering + added, op.Identity(entering)

    local, _unused = op.Scan(op.Expand(zero, op.Shape(decay)), delta, drive, B, C, body=advance, num_scan_inputs=4)
    _last, starts = op.Scan(zero, decay, local, body=carry, num_scan_inputs=2)
    _ends, y = op.Scan(starts, delta, drive, B, C, body=advance, num_scan_inputs=4)
    return y
