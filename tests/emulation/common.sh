# shellcheck shell=bash
# What the scripts of this folder share. They run in the root of the checkout.
cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit
python=$("${PYTHON:-python}" -c 'import sys; print(sys.executable)')
cache=${XDG_CACHE_HOME:-$HOME/.cache}/nnexec-emulation
mkdir -p "$cache"

debian_packages() {
    [[ $(dpkg-query -Wf '${db:Status-Status}\n' "$@" 2>&1 | sort -u) != installed ]] || return 0
    local sudo=()
    ((EUID == 0)) || sudo=(sudo)
    "${sudo[@]}" apt-get update -qq
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends "$@"
}

small_models=(
    converted/{audio,cnn,elementwise,grouped,inception,lstm,mbconv,mlp,reductions}.int8
    converted/{superres,transformer,unet,yolo}.int8 converted/{cnn,mbconv}.int16x8
    converted/cnn.int8_uio converted/{branch,gru_loop}.int8 public/{ad01_int8,kws_ref_model}
    modern/{bert.w4a8,bert.w8a16,yolo.w8a8}
)
large_models=(public/{mobilenet_v1_0.25_128_quant,pretrainedResnet_quant,vww_96_int8})
digests=build/emulation/digests-$$.json
unset PYTHONDONTWRITEBYTECODE NNEXEC_ISA
export OPENBLAS_NUM_THREADS=1

build_extensions() {
    "$python" -c 'import Cython, setuptools' 2>/dev/null || "$python" -m pip install -q Cython setuptools
    "$python" setup.py --quiet build_ext "$@"
}

# record_models MODEL...: notes this machine's results.
record_models() {
    mkdir -p "${digests%/*}"
    "$python" -m tests.emulation.models record "$digests" "$@"
}

# check_models BUILD PYTHON...: that Python must choose BUILD, and get the results noted.
check_models() { "${@:2}" -m tests.emulation.models check "$digests" "$1"; }

# test_kernels BUILD PYTHON...: the kernels' tests on that build alone.
test_kernels() {
    HYPOTHESIS_PROFILE=emulated "${@:2}" -m pytest --quiet -p no:cacheprovider \
        tests/drivers/native/test_{against_reference,float_winograd,proofs,conversions,integers}.py \
        tests/drivers/native/test_{attention,patterns,streamed,bands,tails,float_products}.py \
        -k "[$1- or [$1] or -$1] or -$1-"
}
