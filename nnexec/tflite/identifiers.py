"""Tells by its first bytes what kind of file one is."""

from nnexec.errors import ModelError

HEAD_BYTES = 1024  # a web page may start with many empty lines
LITERTLM = b"LITERTLM"

_LOOKALIKES = {
    b"version https://git-lfs": "it is a Git LFS pointer; `git lfs pull` fetches the model",
    b"\x08": "it looks like a protocol buffer, such as ONNX or a SavedModel; convert it to .tflite",
    b"\x1f\x8b": "it is a gzip archive; unpack it",
    b"<": "it is a web page (HTML or XML); download the raw file, and not the page that shows it",
}


def is_model(head: bytes) -> bool:
    return head[4:8] == b"TFL3"


def is_zip(head: bytes) -> bool:
    """MediaPipe puts zeros before an archive, to align its members."""
    return not is_model(head) and head.lstrip(b"\0").startswith(b"PK\x03\x04")


def is_bundle(head: bytes) -> bool:
    return head.startswith(LITERTLM) or is_zip(head)


def check_identifier(head: bytes) -> None:
    if not head:
        raise ModelError("the file is empty")
    if not is_model(head):
        text = head.removeprefix(b"\xef\xbb\xbf").lstrip()
        hints = (hint for start, hint in _LOOKALIKES.items() if text.startswith(start))
        raise ModelError(f"not a .tflite file: {next(hints, 'it lacks the TFL3 identifier')}")
