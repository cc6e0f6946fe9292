#!/usr/bin/env bash
# Runs the builds of the kernels that this machine cannot, or was not built with.
#
#   run_all.sh [arm] [vendors] [musl] [avxvnni] [avx512vnni] [clang] [old_x86]
#
# By default it runs all that are needed.
#
# Needs an x86-64 Debian host with AVX2, on which `python` (or $PYTHON) has nnexec built in place.
set -euo pipefail
source "$(dirname "$0")/common.sh"

# Without the features that QEMU would warn that it lacks.
haswell=Haswell-noTSX,-pcid,-x2apic,-tsc-deadline,-invpcid

arm() { tests/emulation/run_arm.sh; }

old_x86() {
    debian_packages qemu-user
    record_models "${small_models[@]}"
    check_models generic qemu-x86_64 -cpu Nehalem "$python"
    check_models avx2 qemu-x86_64 -cpu "$haswell" "$python"
    "$python" -m pytest --quiet -p no:cacheprovider tests/exporting -k older_cpu
}

# gcc 12's own detection finds no features on a CPU that is neither Intel's nor AMD's.
vendors() {
    debian_packages qemu-user
    record_models converted/cnn.int8
    for vendor in HygonGenuine CentaurHauls '  Shanghai  '; do
        check_models avx2 qemu-x86_64 -cpu "$haswell,vendor=$vendor" "$python"
    done
}

# Debian has no Python for musl, so this only compiles the sources, and links the C library.
musl() {
    debian_packages musl-tools
    local headers
    headers=$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')
    local compile=(musl-gcc -Werror=implicit-function-declaration -I"$headers" -Icapi -Ikernels)
    compile+=(-Innexec/capi/include)
    "${compile[@]}" -shared -fPIC -Wl,--no-undefined capi/*.c -o build/libneuralnetworks.musl.so
    "${compile[@]}" -fsyntax-only build/capi/bridge.c build/kernels/{host/{call,cpu},builds/generic}.c
}

avxvnni() {
    record_models "${small_models[@]}" public/mobilenet_v1_0.25_128_quant
    check_models avxvnni tests/emulation/run_avxvnni.sh -- "$python"
    test_kernels avxvnni tests/emulation/run_avxvnni.sh -- "$python"
}

avx512vnni() {
    record_models converted/{cnn,mbconv,transformer}.int8 converted/cnn.int16x8 public/kws_ref_model
    check_models avx512vnni tests/emulation/run_x86.sh --with "$(realpath -s ../shared)/models/converted" \
        --with "$(realpath -s ../shared)/models/public/kws_ref_model.tflite" -- "$python"
    tests/emulation/run_x86.sh -- "$python" -m tests.emulation.layers avx512vnni
}

clang() (
    debian_packages clang
    record_models "${small_models[@]}" "${large_models[@]}"
    digests=$PWD/$digests
    copy=$(mktemp -d)
    trap 'rm -rf "$copy"' EXIT
    mkdir "$copy/nnexec"
    ln -s "$(realpath ../shared)" "$copy/shared"
    git ls-files -z | xargs -0 cp --parents -t "$copy/nnexec"
    cd "$copy/nnexec"
    CC=clang LDSHARED="clang -shared" build_extensions --inplace
    "$python" -m tests.assembly.registers nnexec/_kernels/{generic,avx2,avxvnni,avx512vnni}.*.so
    for build in $("$python" -c 'from nnexec.drivers.native import isa; print(*isa.available())'); do
        check_models "$build" env NNEXEC_ISA="$build" "$python"
    done
    test_kernels avx2 "$python"
    CC=clang "$python" -m pytest --quiet -p no:cacheprovider tests/standalone tests/exporting
)

if (($# == 0)); then
    set -- arm vendors musl avxvnni clang old_x86
    grep -q avx512_vnni /proc/cpuinfo || set -- "$@" avx512vnni
fi
for part; do
    echo "== $part"
    "$part"
done
