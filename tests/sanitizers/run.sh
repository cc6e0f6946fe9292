#!/usr/bin/env bash
# Runs the kernels under AddressSanitizer and UBSan on each x86 build that this CPU can run, and the
# thread pool under ThreadSanitizer. It needs gcc, and a `python` with Cython and the test extra.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export OPENBLAS_NUM_THREADS=1 HYPOTHESIS_PROFILE=emulated
export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:malloc_context_size=2
export UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 TSAN_OPTIONS=halt_on_error=1
unset NNEXEC_FULL_TESTS NNEXEC_ISA

# Python is not instrumented, so the sanitizer's library has to be loaded first. libstdc++ lets it
# intercept the exceptions of other extensions.
under() {
    LD_PRELOAD="$(gcc -print-file-name="lib$1.so") libstdc++.so.6" PYTHONPATH=$PWD python "${@:2}"
}
pytest=(-m pytest --quiet --exitfirst --capture=sys) # a report must outlive the process
loops=(tests/runtime/test_{control,loops,loop_slices,state,carry}.py
    tests/drivers/native/test_loop_kernels.py)
# These check an arena's size or where a tensor lies, so they run only without the debug arena.
layouts='never_copied or given_are_constants or written_in_place or made_in_place'
layouts+=' or after_a_failed_run or cache_is_passed'

builds=(generic)
grep -qw avx2 /proc/cpuinfo && builds+=(avx2)
grep -qwE 'avx(512)?_vnni' /proc/cpuinfo && builds+=(avxvnni)
grep -qw avx512_vnni /proc/cpuinfo && builds+=(avx512vnni)

"$here/build.sh" "$scratch/address" address,undefined,float-cast-overflow call cpu "${builds[@]}"
cd "$scratch/address/nnexec"
under asan "${pytest[@]}" -p tests.sanitizers.debug_arena \
    tests/drivers/native/test_{against_reference,float_winograd,fusion,fusion_chains,nnapi_layers,slices}.py \
    tests/drivers/native/test_{float_products,long_rows,floats,integers,conversions,windows,detection}.py \
    tests/drivers/native/test_{halves,stacks,volumes,attention,patterns,streamed}.py \
    tests/sanitizers/check_{arena,models}.py "${loops[@]}" -k "not (of_the_vectors or $layouts)"
# Without the debug arena, the walker itself makes the calls, and ports lie in buffers of their own.
under asan "${pytest[@]}" "${loops[@]}"
first=0
for build in "${builds[@]}"; do
    NNEXEC_ISA=$build under asan -m tests.sanitizers.fuzz 1000 --first $((first += 1000)) \
        --stride 4 --cache "$scratch/seeds"
done

"$here/build.sh" "$scratch/thread" thread call cpu generic
cd "$scratch/thread/nnexec"
# ThreadSanitizer does not support new threads after a fork, and has a thread of its own.
NNEXEC_ISA=generic under tsan "${pytest[@]}" tests/drivers/native/test_threads.py \
    tests/runtime/test_lifetime.py::test_eight_threads_get_the_serial_results \
    -k 'not forked and not sleep'
