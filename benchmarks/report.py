"""The ratios as Markdown tables, and as a chart."""

import platform
import re
from pathlib import Path
from statistics import geometric_mean

from nnexec.drivers.native import isa

HEAVY_MACS = 5e6


def machine():
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    found = re.search(r"cpu family\s*: (\d+)\nmodel\s*: (\d+)\nmodel name\s*: (.*)", text)
    cpu = "{2} (family {0}, model {1})".format(*found.groups()) if found else platform.machine()
    return f"{cpu}, {isa.select()}"


def _by_name(results):
    named = {}
    for result in results:
        named.setdefault(result.name, {})[result.threads] = result
    return {name: runs for name, runs in named.items() if 1 in runs}


def table(title, results):
    one_thread = "XNNPACK, ms | nnexec, ms | ratio | of peak"
    yield f"| {title} | type | MMAC | {one_thread} | two threads, ms | ratio |"
    yield "|---|---|" + "--:|" * 7
    for name, runs in _by_name(results).items():
        one, two = runs[1], runs.get(2)
        yield (
            f"| {name} | {one.dtype} | {one.macs / 1e6:.1f} | {one.theirs * 1e3:.3g} "
            f"| {one.ours * 1e3:.3g} | {one.ratio:.2f} | {one.share_of_peak:.0%} | "
            + (f"{two.ours * 1e3:.3g} | {two.ratio:.2f} |" if two else "| |")
        )


def _groups(title, results):
    if title == "float model":
        return {"the float suite": results}
    if title != "quantized model":
        return {}
    # XNNPACK leaves part of MobileNetV3 to LiteRT's slower kernels, which flatters us.
    fair = [each for each in results if each.macs >= HEAVY_MACS and "v3_large" not in each.name]
    by_type = {kind: [each for each in fair if each.dtype == kind] for kind in ("uint8", "int8")}
    return {"5 MMAC or more, without MobileNetV3": fair} | by_type


def means(title, results):
    for label, group in _groups(title, results).items():
        for threads in 1, 2:
            if ratios := [each.ratio for each in group if each.threads == threads]:
                yield (
                    f"{label}, {threads} thread{'s' * (threads > 1)}: "
                    f"geometric mean {geometric_mean(ratios):.2f}, worst {min(ratios):.2f}"
                )


def draw(results, path):
    from matplotlib import pyplot

    named = sorted(_by_name(results).items(), key=lambda item: item[1][1].ratio)
    figure, axes = pyplot.subplots(figsize=(9, 1.4 + 0.34 * len(named)), layout="constrained")
    for threads, shift, label in (1, 0.2, "one thread"), (2, -0.2, "two threads"):
        bars = [
            (k + shift, runs[threads].ratio) for k, (_, runs) in enumerate(named) if threads in runs
        ]
        if bars:
            drawn = axes.barh(*zip(*bars, strict=True), height=0.4, label=label)
            axes.bar_label(drawn, fmt="%.2f", padding=2, fontsize=7)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(named)), [name for name, _ in named], fontsize=8)
    axes.set(xlabel="XNNPACK's time over nnexec's", title=machine(), ymargin=0.01)
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=110)
