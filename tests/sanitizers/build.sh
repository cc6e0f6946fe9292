#!/usr/bin/env bash
# usage: build.sh FOLDER SANITIZERS MODULE...
# Copies the checkout to FOLDER/nnexec, and builds these extensions there with gcc's sanitizers
# and $CFLAGS.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/../.." && pwd)
copy=$1/nnexec sanitizers=$2
shift 2

mkdir -p "$copy"
ln -sfn "$checkout/../shared" "$copy/../shared"
tar -C "$checkout" -c --exclude='*.so' --exclude='*.o' --exclude=__pycache__ \
    examples kernels nnexec pyproject.toml tests | tar -C "$copy" -x
cd "$copy"
if ! grep -qw avx_vnni /proc/cpuinfo; then # AVX-512 VNNI has its instructions in another encoding
    sed -i 's/%{vex%}/%{evex%}/' kernels/simd/avxvnni.h
    sed -i 's/and has_avxvnni()/and has_avx512vnni()/' kernels/host/cpu.pyx
fi
include=$(python -c 'import sysconfig; print(sysconfig.get_path("include"))')

build() {
    local flags=(-O1 -g1 -fsanitize="$sanitizers" ${CFLAGS-})
    # As in setup.py. With -fwrapv, a signed sum that wraps is no fault.
    flags+=(-fwrapv -fno-strict-aliasing -ffp-contract=off -fno-math-errno)
    flags+=(-ffunction-sections -fdata-sections -fvisibility=hidden)
    [[ $1 == avx* ]] && flags+=(-mavx2 -mfma)
    [[ $1 == avx512* ]] && flags+=(-mavx512{f,bw,dq,vl,vnni})
    python -m cython -3 -X cdivision=True,auto_pickle=False -I kernels \
        --module-name "nnexec._kernels.$1" kernels/*/"$1.pyx" -o "$1.c"
    gcc -c -fPIC "${flags[@]}" -Ikernels -I"$include" "$1.c" -o "nnexec/_kernels/$1.o"
    gcc -shared "${flags[@]}" "nnexec/_kernels/$1.o" -o "nnexec/_kernels/$1.so"
}

jobs=()
for module; do
    build "$module" &
    jobs+=($!)
done
for job in "${jobs[@]}"; do wait "$job"; done
