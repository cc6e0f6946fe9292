"""Draws every model's speed over the faster peer's, on one thread.

python -m benchmarks.chart PICTURE RUN.json...

Each run is a file from `pytest benchmarks --benchmark-json`, and gets a column of its own.
"""

import json
import sys
from pathlib import Path

from matplotlib import pyplot
from matplotlib.patches import Patch

from benchmarks.racing import Result

FAMILIES = {
    "quantized model": "tab:blue",
    "float model": "tab:orange",
    "transformer": "tab:green",
    "decoder": "tab:purple",
    "other model": "tab:gray",
}
_LONGEST_BAR = 5


def _read(path):
    """The machine, and the results by family and name."""
    runs = json.loads(Path(path).read_text())
    raced = (k for k in runs["benchmarks"] if k["group"] in FAMILIES and k["extra_info"])
    results = ((each["group"], Result(**each["extra_info"])) for each in raced)
    return runs["machine"], {(group, k.name): k for group, k in results if k.threads == 1}


def _label(result):
    rival = "" if result.best_ratio == result.ratio else " (OpenVINO)"
    return f"{result.best_ratio:.2f}{rival}"


def draw(picture, paths):
    runs = list(map(_read, paths))
    first = runs[0][1]
    keys = sorted(first, key=lambda key: (list(FAMILIES).index(key[0]), -first[key].best_ratio))
    size = 2.5 + 4 * len(runs), 1.5 + 0.18 * len(keys)
    figure, (columns,) = pyplot.subplots(
        1, len(runs), figsize=size, sharey=True, squeeze=False, layout="constrained"
    )
    for axes, (machine, results) in zip(columns, runs, strict=True):
        lengths = [min(results[key].best_ratio, _LONGEST_BAR) for key in keys]
        bars = axes.barh(range(len(keys)), lengths, color=[FAMILIES[group] for group, _ in keys])
        axes.bar_label(bars, [_label(results[key]) for key in keys], padding=2, fontsize=7)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_title(machine.replace(" (family", "\n(family"), fontsize=9)
        axes.set(xlim=(0, _LONGEST_BAR + 1.4), ylim=(len(keys), -1))
        axes.set_xlabel("the faster peer's time over nnexec's; XNNPACK unless named", fontsize=8)
    columns[0].set_yticks(range(len(keys)), [name for _, name in keys], fontsize=7)
    patches = [Patch(color=color, label=group) for group, color in FAMILIES.items()]
    figure.legend(handles=patches, loc="outside lower center", ncols=len(patches), fontsize=8)
    figure.savefig(picture, dpi=100)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    draw(sys.argv[1], sys.argv[2:])
