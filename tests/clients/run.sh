#!/bin/sh
# Installs published packages that use LiteRT, and runs them unmodified on nnexec.
# Usage: tests/clients/run.sh [FOLDER]. FOLDER keeps the downloads for the next time.
# The checkout's extensions must be built in place, by the Python that $PYTHON names.
set -eu
root=$(cd "$(dirname "$0")/../.." && pwd)
work=${1:-}
if [ -z "$work" ]; then
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
fi
mkdir -p "$work"
work=$(cd "$work" && pwd)
python=$work/venv/bin/python

if [ ! -e "$work/installed" ]; then
    "${PYTHON:-python3}" -m venv "$work/venv"
    "$python" -m pip install -q -r "$root/tests/clients/requirements.txt"
    # Their own requirements would bring TensorFlow, which they would then prefer, or an older LiteRT.
    "$python" -m pip install -q --no-deps ai-edge-quantizer==0.10.0 \
        basic-pitch==0.4.0 birdnetlib==0.18.1 openwakeword==0.5.1 pymicro-wakeword==2.5.0
    # Only the source archive has basic-pitch's tests and recordings.
    "$python" -m pip download -q --no-deps --no-binary basic-pitch -d "$work" basic-pitch==0.4.0
    mkdir -p "$work/basic-pitch"
    tar -xzf "$work"/basic?pitch-0.4.0.tar.gz --strip-components 1 -C "$work/basic-pitch"
    touch "$work/installed"
fi

export PYTHONPATH="$root" NNEXEC_RECORDING="$work/basic-pitch/tests/resources/vocadito_10.wav"
cd "$work/basic-pitch"
"$python" -m nnexec.litert -m pytest -q -p no:cacheprovider tests/test_inference.py
cd "$root"
"$python" -m pytest -q -p no:cacheprovider --noconftest -W default tests/clients/check_clients.py
