"""The models that the benchmarks run."""

import os
import subprocess
import sys
from pathlib import Path

from tests.test_models import HEAVY_FLOAT, QUANTIZED

_WHEEL = "mediapipe==0.10.21"
# The wheel has one more, face_landmark_with_attention, whose custom operators LiteRT lacks too.
MEDIAPIPE = [
    "mediapipe/face_detection_full_range_sparse",
    "mediapipe/face_detection_short_range",
    "mediapipe/face_landmark",
    "mediapipe/hand_landmark_full",
    "mediapipe/hand_landmark_lite",
    "mediapipe/hand_recrop",
    "mediapipe/iris_landmark",
    "mediapipe/palm_detection_full",
    "mediapipe/palm_detection_lite",
    "mediapipe/pose_detection",
    "mediapipe/pose_landmark_full",
    "mediapipe/selfie_segmentation",
    "mediapipe/selfie_segmentation_landscape",
]
FLOAT = [*MEDIAPIPE, "large/mobilenet_v2.f32"]
SUITES = {
    "quantized model": QUANTIZED,
    "float model": FLOAT,
    "other model": [
        "large/transformer_4x256.int8",
        "public/keras_lstm_mnist_ptq",
        "converted/streaming.int8",
        *(name for name in HEAVY_FLOAT if name not in FLOAT),
    ],
}


def _mediapipe():
    """The wheel, unpacked in the user's cache. Only its models are used, so any build will do."""
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    folder = cache / "nnexec-benchmarks" / _WHEEL.replace("==", "-")
    if not folder.exists():
        build = "--platform=manylinux_2_28_x86_64", "--python-version=3.11"
        options = "--quiet", "--no-deps", "--no-compile", *build, "--target", folder
        subprocess.run([sys.executable, "-m", "pip", "install", *options, _WHEEL], check=True)
    return folder


def path_of(name, shared):
    if name in MEDIAPIPE:
        (path,) = _mediapipe().glob(f"mediapipe/modules/*/{Path(name).name}.tflite")
        return path
    return shared / f"models/{name}.tflite"
