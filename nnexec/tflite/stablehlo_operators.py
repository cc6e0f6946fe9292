"""The options of the StableHLO operators, and of the two builtins that are parts of them."""

from nnexec.errors import UnsupportedError
from nnexec.ops.definitions.stablehlo_windows import Combiner
from nnexec.tflite.builtin import Builtin, Named, fields
from nnexec.tflite.flatbuffer import Table
from nnexec.tflite.regions import read_body, read_comparator

_GATHER = fields(
    window_axes="offset_dims",
    collapsed_axes="collapsed_slice_dims",
    start_axes="start_index_map",
    index_axis="index_vector_dim",
    sizes="slice_sizes",
)
_PAD = fields(low="edge_padding_low", high="edge_padding_high", interior="interior_padding")


def _scatter(options: Table) -> Named:
    return {
        "window_axes": options.update_window_dims,
        "collapsed_axes": options.inserted_window_dims,
        "start_axes": options.scatter_dims_to_operand_dims,
        "index_axis": options.index_vector_dim,
        "combiner": int(read_body(options.file, options.update_computation_subgraph_index)),
    }


def _reduce_window(options: Table) -> Named:
    named: Named = {
        "sizes": options.window_dimensions,
        "strides": options.window_strides,
        "dilations": options.window_dilations,
        "base_dilations": options.base_dilations,
        "padding": options.padding,
        "combiner": int(read_body(options.file, options.body_subgraph_index)),
    }
    if named["combiner"] == Combiner.REPLACE:
        raise UnsupportedError("an empty body")
    return named


def _sort(options: Table) -> Named:
    axis, keys = options.dimension, read_comparator(options.file, options.comparator_subgraph_index)
    return {"axis": axis, "keys": tuple(int(field) for key in keys for field in key)}


BUILTINS = {
    "DILATE": Builtin(inputs="data dilations data"),
    "REDUCE_WINDOW": Builtin(
        "ReduceWindowOptions",
        fields(combiner="reduce_function"),
        "data data sizes strides dilations",
    ),
    "STABLEHLO_GATHER": Builtin("StablehloGatherOptions", _GATHER),
    "STABLEHLO_PAD": Builtin("StablehloPadOptions", _PAD),
    "STABLEHLO_REDUCE_WINDOW": Builtin("StablehloReduceWindowOptions", _reduce_window),
    "STABLEHLO_RNG_BIT_GENERATOR": Builtin(
        "StablehloRngBitGeneratorOptions", fields(algorithm="algorithm")
    ),
    "STABLEHLO_SCATTER": Builtin("StablehloScatterOptions", _scatter),
    "STABLEHLO_SORT": Builtin("StablehloSortOptions", _sort),
}
