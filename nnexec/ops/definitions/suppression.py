"""A file's non-maximum suppression, of the boxes of one class."""

from nnexec.ops.entry import Arguments, Resolved, litert, require
from nnexec.ops.sizes import measure
from nnexec.ops.types import F32, I32

_DATA = "boxes scores iou_threshold score_threshold"


@litert(
    "NON_MAX_SUPPRESSION_V4", data=_DATA, parameters="max_output_size", typings=[(*[F32] * 4, I32)]
)
@litert(
    "NON_MAX_SUPPRESSION_V5",
    data=f"{_DATA} sigma",
    parameters="max_output_size",
    typings=[(*[F32] * 5, I32, F32)],
)
def non_max_suppression(arguments: Arguments) -> Resolved:
    """The outputs are the chosen indices, their scores if it has a sigma, and their count."""
    measure(arguments, {"boxes": "boxes 4", "scores": "boxes"}, may_be_empty=["boxes"])
    measure(arguments, dict.fromkeys(["iou_threshold", "score_threshold", "sigma"], ""))
    most = arguments.integer("max_output_size")
    require(most >= 0, f"its max_output_size must not be negative, but is {most}")
    require(arguments.outputs[-1].type is I32, "its last output, the count, must be int32")
    return Resolved(None, [*[(most,)] * (1 + ("sigma" in arguments)), ()])
