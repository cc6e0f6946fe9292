"""The ratios as Markdown tables."""

import platform
import re
from itertools import product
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


def _ratios(result):
    second = f"{result.openvino_ratio:.2f}" if result.openvino else "fails"
    return [f"{result.ours * 1e3:.3g}", f"{result.ratio:.2f}", second]


def table(title, results):
    peers = "XNNPACK | OpenVINO"
    yield f"| {title} | MMAC | of peak | ms | {peers} | two threads, ms | {peers} |"
    yield "|---|" + "--:|" * 8
    for name, runs in _by_name(results).items():
        one, two = runs[1], _ratios(runs[2]) if 2 in runs else [""] * 3
        cells = name, f"{one.macs / 1e6:.1f}", f"{one.share_of_peak:.0%}", *_ratios(one), *two
        yield f"| {' | '.join(cells)} |"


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
    for (label, group), threads in product(_groups(title, results).items(), (1, 2)):
        runs = [each for each in group if each.threads == threads]
        peers = {"XNNPACK": [k.ratio for k in runs], "OpenVINO": [k.openvino_ratio for k in runs]}
        for peer, ratios in peers.items():
            if ratios := list(filter(None, ratios)):
                yield (
                    f"{label}, {threads} thread{'s' * (threads > 1)}, over {peer}: "
                    f"geometric mean {geometric_mean(ratios):.2f}, worst {min(ratios):.2f}"
                )
