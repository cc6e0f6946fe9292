#!/usr/bin/env bash
# Cross-builds the ARM kernels, and tests each on an emulated core that chooses it: the kernels'
# tests against the reference, and whole models against this machine's results. Each is
# also linked with no Python, and exports libraries that are run from C.
# Needs an x86-64 Debian host on which nnexec is built.
set -euo pipefail
source "$(dirname "$0")/common.sh"
debian_packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user llvm-19
source tests/emulation/arm_root.sh

# The modules are named for their machine, so they lie beside the host's.
version=$(readlink "$root/usr/bin/python3")
suffix=.cpython-$(tr -dc 0-9 <<<"${version#python}")-aarch64-linux-gnu.so
headers="-I$root/usr/include/$version -idirafter $root/usr/include"
CC=aarch64-linux-gnu-gcc LDSHARED="aarch64-linux-gnu-gcc -shared" CFLAGS=$headers \
    _PYTHON_HOST_PLATFORM=linux-aarch64 SETUPTOOLS_EXT_SUFFIX=$suffix \
    build_extensions --build-lib build/arm64 --build-temp build/arm64/objects
cp build/arm64/nnexec/_kernels/*"${suffix%.so}".{so,o} nnexec/_kernels/

"$python" -m tests.assembly.registers nnexec/_kernels/{neon,neondot}"$suffix"
"$python" -m tests.assembly.arm_rates nnexec/_kernels/{neon,neondot}"$suffix"
CC=aarch64-linux-gnu-gcc NM=aarch64-linux-gnu-nm \
    "$python" -m tests.standalone.linking nnexec/_kernels/{call,neon,neondot}"${suffix%.so}.o"

record_models "${small_models[@]}" "${large_models[@]}"
for pair in cortex-a72:neon cortex-a76:neondot; do
    build=${pair#*:}
    arm=(env PYTHONPATH="$root/wheels" QEMU_LD_PREFIX="$root" QEMU_CPU="${pair%:*}"
        qemu-aarch64 "$root/usr/bin/python3")
    check_models "$build" "${arm[@]}"
    CC=aarch64-linux-gnu-gcc EMULATOR=qemu-aarch64 HYPOTHESIS_PROFILE=emulated \
        "${arm[@]}" -m pytest --quiet -p no:cacheprovider tests/exporting/test_{models,state}.py \
        -k 'not mobilenet and not generic'
    test_kernels "$build" "${arm[@]}"
done
