#!/usr/bin/env bash
# Exports libraries whose kernels have the sanitizers, and runs them from C: this CPU's best build
# under AddressSanitizer, LeakSanitizer and UBSan, and the generic one under ThreadSanitizer. It
# needs gcc, and a `python` with Cython, the test extra and nnexec built in place.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export OPENBLAS_NUM_THREADS=1 HYPOTHESIS_PROFILE=emulated
export UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 TSAN_OPTIONS=halt_on_error=1
unset NNEXEC_FULL_TESTS NNEXEC_ISA ASAN_OPTIONS

# check SANITIZERS BUILD: Python has the usual modules, and only their object files are replaced.
check() {
    # A list of all globals would keep those that refer to Python.
    CFLAGS=--param=asan-globals=0 "$here/build.sh" "$scratch/$2" "$1" call cpu "$2"
    cd "$scratch/$2/nnexec"
    for module in call cpu "$2"; do
        cp "$here/../../nnexec/_kernels/$module$suffix" "nnexec/_kernels/$module.so"
    done
    CC=gcc CFLAGS="-g -fsanitize=$1" NNEXEC_ISA=$2 PYTHONPATH=$PWD python -m pytest --quiet \
        tests/exporting/test_{models,state}.py -k "not older_cpu and not ($3)"
}

suffix=$(python -c 'import sysconfig; print(sysconfig.get_config_var("EXT_SUFFIX"))')
best=$(python -c 'from nnexec.drivers.native import isa; print(isa.select())')
check address,undefined "$best" "every_build and not $best"
rm -rf "${scratch:?}/$best"
check thread generic mobilenet
