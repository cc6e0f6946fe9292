#!/usr/bin/env bash
# Installs nnexec as users do, outside the checkout, and classifies the README's picture with it and
# with a library that it exports: on the oldest Python at hand from a git URL, and on the newest
# from the sdist's wheel.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

source "$root/tests/pythons.sh"

classify() {
    "$1/bin/python" --version
    "$1/bin/nnexec" run "$root"/examples/{digits.tflite,digit.png} \
        --labels "$root/examples/digits_labels.txt" | grep six
    test -f "$("$1/bin/nnexec" config --libdir)/libneuralnetworks.so"
    "$1/bin/nnexec" export "$root/examples/digits.tflite" --output "$1/digits" --name digits
    cc "$root/examples/classify.c" -I"$1/digits" "$1/digits/libdigits.a" -lm -pthread -o "$1/classify"
    "$1/classify" | grep six
}

"${pythons[0]}" -m venv oldest
oldest/bin/pip install --quiet "git+file://$root"
classify oldest

"${pythons[-1]}" -m venv newest
newest/bin/pip install --quiet build
git clone --quiet "$root" source
newest/bin/python -m build --outdir dist source >build.log || { cat build.log; exit 1; }
newest/bin/pip install --quiet dist/*.whl
classify newest
