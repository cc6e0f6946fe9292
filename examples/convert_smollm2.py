"""Converts SmolLM2-135M-Instruct for generate.py: python examples/convert_smollm2.py FOLDER

It writes smollm2.f32.tflite, and smollm2.dyn8.tflite with int8 weights. docs/transformers.md says
what to install.
"""

import importlib
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import ai_edge_litert.schema_py_generated
from ai_edge_quantizer import quantizer, recipe

(folder,) = map(Path, sys.argv[1:])
folder.mkdir(parents=True, exist_ok=True)
floats = folder / "smollm2.f32.tflite"

# The exporter looks for the schema in TensorFlow, which it needs for nothing else.
sys.modules["tensorflow.lite.python"] = ai_edge_litert
exporter = importlib.import_module("litert_torch.generative.export_hf.export")

with TemporaryDirectory() as scratch:
    exporter.export(
        model="HuggingFaceTB/SmolLM2-135M-Instruct",
        output_dir=scratch,
        prefill_lengths=[64],
        cache_length=1024,
        quantization_recipe="",
        bundle_litert_lm=False,
        keep_temporary_files=True,
    )
    shutil.move(Path(scratch, "model.tflite"), floats)

result = quantizer.Quantizer(str(floats), recipe.dynamic_wi8_afp32()).quantize()
(folder / "smollm2.dyn8.tflite").write_bytes(result.quantized_model)
