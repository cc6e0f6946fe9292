"""A model's labels, from a file or from its metadata. Any that could be shifted are not used."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path

from nnexec.cli.ends import End
from nnexec.cli.files import blaming
from nnexec.errors import InputError, MetadataWarning

_NUMBERED_ROW = re.compile(r"(?P<index>\d{1,9})(?:\s*[:,;]\s*|\s+)(?P<name>.+)")


def labels_for(end: End, path: Path | None, classes: int | None) -> Sequence[str]:
    """One label for each class, or none. `classes` is None if the model does not say how many."""
    if path:
        with blaming(path):
            return _matched(_read_rows(path), classes, str(path))
    what = f"the labels of output {end.operand.name!r}"
    try:
        rows = list(end.metadata.labels)
        return rows if classes in (None, len(rows)) or not rows else _matched(rows, classes, what)
    except InputError as error:
        warnings.warn(f"{what} are ignored: {error}", MetadataWarning, stacklevel=1)
        return []


def label_of(number: int, labels: Sequence[str]) -> str:
    if 0 <= number < len(labels):
        return labels[number]
    if labels:
        message = f"some classes have no label, since the labels end or break off at {len(labels)}"
        warnings.warn(message, stacklevel=1)
    return ""


def _matched(rows: list[str], classes: int | None, what: str) -> list[str]:
    filled = [row for row in rows if row]
    numbered = [(int(m["index"]), m["name"]) for m in map(_NUMBERED_ROW.fullmatch, filled) if m]
    numbers = [number for number, _ in numbered] if len(numbered) == len(filled) else []
    if classes is None and not numbers and "" in rows[: len(filled)]:
        if not rows[0]:
            raise InputError("its first row is empty, which may or may not stand for class 0")
        return rows[: rows.index("")]  # past that, a label might be for either of two classes
    if classes is not None and len(filled) != classes:
        raise InputError(
            f"it has {len(filled)} labels, but the model has {classes} classes; "
            + _advice(classes - len(filled))
        )
    first, ordered = min(numbers, default=2), sorted(numbers)
    is_each_once = ordered == list(range(first, first + len(filled)))
    if first > 1 or (first == 1 and numbers == ordered and is_each_once):
        return filled  # the numbers may belong to the labels, as in "30 km/h" and "1 star"
    if is_each_once:
        return [name for _, name in sorted(numbered)]
    message = f"{what}: its numbers are not one for each class, so its rows are taken in order"
    warnings.warn(message, stacklevel=1)
    return filled


def _read_rows(path: Path) -> list[str]:
    not_utf8 = InputError("it is not UTF-8 text; save it as UTF-8")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise not_utf8 from None
    if "\0" in text:  # valid UTF-8, but never a label
        raise not_utf8
    return [line.strip() for line in text.split("\n")]


def _advice(missing: int) -> str:
    if missing == 1:
        return "if class 0 is 'background', add that as the first row"
    if missing < 0:
        return "remove any heading, comment or repeated row"
    return "it needs one row for each class"
