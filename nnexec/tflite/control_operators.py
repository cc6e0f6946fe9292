"""The options of a file's control flow, and of its operators that have state or strings."""

from typing import Any, NamedTuple

import numpy as np

from nnexec.errors import ModelError
from nnexec.graph import Operand
from nnexec.ops.definitions.control import composite_name
from nnexec.tflite.builtin import Builtin, Named, fields
from nnexec.tflite.codes import TensorType
from nnexec.tflite.custom import flex_map
from nnexec.tflite.flatbuffer import Table
from nnexec.tflite.tensors import Callee

_FLEXBUFFERS = 0


class CompositeOptions(NamedTuple):
    name: str
    version: int
    attributes: dict[str, Any] | None
    decomposition: int


def _branches(options: Table) -> Named:
    return {
        "then_branch": Callee(options.then_subgraph_index),
        "else_branch": Callee(options.else_subgraph_index),
    }


def _loop(options: Table) -> Named:
    return {
        "condition": Callee(options.cond_subgraph_index),
        "body": Callee(options.body_subgraph_index),
    }


def _case(options: Table) -> Named:
    numbers = options.branch_subgraph_indices
    return {f"branch {k}": Callee(number) for k, number in enumerate(numbers)}


def _composite(options: Table) -> Named:
    attributes, is_flex = (
        options.composite_attributes,
        options.composite_attributes_format == _FLEXBUFFERS,
    )
    return {
        "name": options.name,
        "version": options.version,
        "attributes": attributes if is_flex else None,
        "decomposition": Callee(options.decomposition_subgraph_index),
    }


def read_composite(
    name: Operand, version: Operand, attributes: Operand, decomposition: Operand
) -> CompositeOptions:
    """The values of a composite's parameters. Attributes that cannot be read are None, which is no
    fault, since the decomposition does not need them."""
    try:
        named = None if attributes.value is None else flex_map(attributes.value.tobytes())
    except ModelError:
        named = None
    assert decomposition.subgraph is not None
    number = int(np.asarray(version.value))
    return CompositeOptions(composite_name(name), number, named, decomposition.subgraph)


def _variable(options: Table) -> Named:
    """Handles in any subgraphs name one variable if both of their names agree."""
    container, name = options.container, options.shared_name
    return {"name": b"%d:%b%b" % (len(container), container, name)}


def _table(options: Table) -> Named:
    key, value = options.key_dtype, options.value_dtype
    is_known = {key, value} == {TensorType.STRING, TensorType.INT64}
    has_string_keys = key == TensorType.STRING if is_known else None
    return {"table_id": options.table_id, "has_string_keys": has_string_keys}


def _seeds(options: Table) -> Named:
    """LiteRT keeps only the low half of each."""
    return {"seeds": tuple(np.array([options.seed, options.seed2]).astype(np.int32).tolist())}


BUILTINS = {
    "ASSIGN_VARIABLE": Builtin(inputs="variable data"),
    "CALL_ONCE": Builtin("CallOnceOptions", lambda o: {"body": Callee(o.init_subgraph_index)}),
    "HASHTABLE": Builtin("HashtableOptions", _table),
    "IF": Builtin("IfOptions", _branches),
    "MULTINOMIAL": Builtin("RandomOptions", _seeds, "data samples"),
    "RANDOM_STANDARD_NORMAL": Builtin("RandomOptions", _seeds, "shape"),
    "RANDOM_UNIFORM": Builtin("RandomOptions", _seeds, "shape"),
    "READ_VARIABLE": Builtin(inputs="variable"),
    "SKIP_GRAM": Builtin(
        "SkipGramOptions",
        fields(size="ngram_size", skip="max_skip_size", has_shorter="include_all_ngrams"),
    ),
    "STABLEHLO_CASE": Builtin("StablehloCaseOptions", _case),
    "STABLEHLO_COMPOSITE": Builtin("StableHLOCompositeOptions", _composite),
    "VAR_HANDLE": Builtin("VarHandleOptions", _variable),
    "WHILE": Builtin("WhileOptions", _loop),
}
