"""The shared files that come with their inputs."""

import numpy as np

from nnexec.runtime.signatures import ends


def case_arrays(shared, name):
    """The inputs and the right outputs of one of `cases/`."""
    with np.load(shared / f"cases/{name}.npz") as arrays:
        return [
            [arrays[f"{side}{k}"] for k in range(sum(each.startswith(side) for each in arrays))]
            for side in ("in", "out")
        ]


def _in_type(array, operand):
    if not (operand.scale and array.dtype.kind == "f"):
        return array
    limits, steps = np.iinfo(operand.dtype), np.round(array.astype(float) / operand.scale)
    return (steps + operand.zero_point).clip(limits.min, limits.max).astype(operand.dtype)


def signature_inputs(path, model, signature):
    """By name, for FAMILY.RECIPE.tflite, from FAMILY.SIGNATURE.npz beside it."""
    names, operands = model.signatures[signature].inputs, ends(model, signature)[0]
    with np.load(path.with_name(f"{path.name.split('.')[0]}.{signature}.npz")) as arrays:
        return {k: _in_type(arrays[k], each) for k, each in zip(names, operands, strict=True)}


def relative_error(outputs, truth):
    """The root mean square of the errors over that of the truth. Both are dicts of arrays."""
    errors = sum(np.square(outputs[k] - each.astype(float)).sum() for k, each in truth.items())
    return float(
        np.sqrt(errors / sum(np.square(each, dtype=float).sum() for each in truth.values()))
    )
