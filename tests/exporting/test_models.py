"""The shared models, from C. By default only a sample of them."""

import os
import platform
import shutil

import pytest

import nnexec
from nnexec.drivers.native.isa import available
from nnexec.runtime.signatures import ends
from tests.exporting.libraries import Call, sample_calls
from tests.support.samples import case_arrays
from tests.test_wholly_native import NAMES

pytestmark = pytest.mark.filterwarnings("ignore::nnexec.OverflowWarning")

SAMPLE = [
    *(f"converted/{name}" for name in ("cnn.f16", "mbconv.int16x8", "signatures.int8")),
    *(f"converted/{name}" for name in ("branch.f32", "gru_loop.int8", "streaming.int8")),
    *("converted/lstm.int8", "modern/bert.dyn4b32", "public/tf2_mobilenet_v2_1.0_224_ptq"),
    "described/coco_ssd_mobilenet_v1_1.0_quant_2018_06_29",
]
IS_FULL = os.environ.get("NNEXEC_FULL_TESTS") == "1"


@pytest.mark.parametrize("name", NAMES if IS_FULL else SAMPLE)
def test_a_model_gives_what_it_does_from_python(export, shared, name):
    library = export(shared / f"models/{name}.tflite")
    library.check(sample_calls(library.model))


@pytest.mark.parametrize("name", ["transformer.f32", "yolo.int8"])
def test_every_build(export, shared, isa, name):
    library = export(shared / f"models/converted/{name}.tflite", builds=[isa])
    library.check(sample_calls(library.model))


@pytest.mark.parametrize(
    ("machine", "core", "best"),
    [
        ("x86_64", "Nehalem", "generic"),
        ("x86_64", "Haswell-noTSX,-pcid,-x2apic,-tsc-deadline,-invpcid", "avx2"),
        ("aarch64", "cortex-a72", "neon"),
    ],
)
def test_an_older_cpu(export, shared, monkeypatch, machine, core, best):
    """Floats show which build ran, since each sums them in an order of its own."""
    if machine != platform.machine() or not shutil.which(f"qemu-{machine}"):
        pytest.skip(f"it needs {machine}, and QEMU")
    newer = available()[available().index(best) + 1 :] if best in available() else []
    model = nnexec.load(shared / "models/converted/cnn.f32.tflite")
    monkeypatch.setenv("NNEXEC_ISA", best if best in available() else "generic")
    library = export(model, builds=available())
    library.runner = [f"qemu-{machine}", "-cpu", core, library.runner[-1]]
    library.check(sample_calls(model))
    if newer:
        export(model, builds=newer).shared.replace(library.shared)
        done = library.start(b"")
        assert done.returncode == 1
        assert b"this CPU can run none of the library's builds" in done.stderr


def test_a_loop_over_a_length_that_is_fixed(export, shared):
    inputs, _ = case_arrays(shared, "gru_1200_steps")
    library = export(shared / "cases/gru_1200_steps.tflite", shapes={"in0": inputs[0].shape})
    library.check([Call(inputs)])


def test_arithmetic(export, shared):
    model, results = nnexec.load(shared / "models/modern/bert.dyn8.tflite"), []
    for arithmetic in "litert", "accurate":
        results.append(export(model, arithmetic=arithmetic).check(sample_calls(model)))
    assert results[0] != results[1]
    model = nnexec.load(shared / "models/public/kws_ref_model.tflite")
    export(model, arithmetic="micro").check(sample_calls(model))


@pytest.mark.parametrize("name", ["llama.f32", "smollm.dyn4b32"])
def test_a_decoder_carries_its_cache(export, shared, name):
    model = nnexec.load(shared / f"models/modern/{name}.tflite")
    names = [each.name for each in ends(model, "decode")[0] if each.name.startswith("kv_")]
    first, second, *rest = sample_calls(model, names)
    results = export(model, carry=names).check([second, first, second, *rest])
    assert results[0] != results[2]


@pytest.mark.parametrize(("name", "axes"), [("dyn_batch.int8", [0]), ("dyn_spatial.f32", [1, 2])])
def test_free_dimensions_are_fixed(export, shared, name, axes):
    model = nnexec.load(shared / f"models/converted/{name}.tflite")
    (operand,), ((stored,), _) = model.inputs, sample_calls(model)[0]
    for axis in axes:
        stored = stored.repeat(3 + axis * 8, axis)
    export(model, shapes={operand.name: stored.shape}).check([Call([stored])])
