"""Has ai-edge-quantizer calibrate a float model: calibration.py MODEL SAMPLES OUTPUT.

The samples are those beside the model, in `<family>.<signature>.npz`, with their floats rescaled.
"""

import pickle
import subprocess
import sys
import time
from pathlib import Path

import numpy as np


def calibrate(model, samples, on_nnexec, folder):
    """Each tensor's least and greatest value, and the seconds taken, from a process of its own."""
    launcher = ["-m", "nnexec.litert"] * on_nnexec
    command = sys.executable, *launcher, __file__, model, str(samples), folder / "ranges"
    subprocess.run(command, check=True)
    engine, *results = pickle.loads((folder / "ranges").read_bytes())
    assert engine.startswith("nnexec") == on_nnexec
    return results


def main(model, samples, output):
    from ai_edge_litert.interpreter import Interpreter
    from ai_edge_quantizer import quantizer, recipe

    data = {}
    for path in sorted(model.parent.glob(f"{model.name.split('.')[0]}.*.npz")):
        with np.load(path) as arrays:
            data[path.name.split(".")[1]] = [
                {name: x * k if x.dtype.kind == "f" else x for name, x in arrays.items()}
                for k in np.linspace(1, 0.5, samples, dtype=np.float32)
            ]
    calibrator = quantizer.Quantizer(str(model), recipe.static_wi8_ai8())
    start = time.perf_counter()
    found = calibrator.calibrate(data)
    seconds = time.perf_counter() - start
    ranges = {name: np.stack([each["min"], each["max"]]) for name, each in found.items()}
    output.write_bytes(pickle.dumps((Interpreter.__module__, ranges, seconds)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]))
