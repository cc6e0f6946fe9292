#!/usr/bin/env bash
# Converts SmolLM2 as docs/transformers.md says, and checks examples/generate.py on it.
# The checkout's extensions must be built in place, by the Python that $PYTHON names.
set -euo pipefail
cd "$(dirname "$0")/../.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

python3 -m venv "$scratch/converter"
"$scratch/converter/bin/pip" install --quiet --no-compile torch==2.13.0
"$scratch/converter/bin/pip" install --quiet --no-compile \
    litert-torch==0.10.0 ai-edge-quantizer==0.10.0 transformers==5.14.1
"$scratch/converter/bin/python" examples/convert_smollm2.py "$scratch/models" >"$scratch/log" 2>&1 ||
    { tail -50 "$scratch/log"; exit 1; }

"${PYTHON:-python}" -m pip install --quiet 'tokenizers>=1.0'
NNEXEC_SMOLLM2=$scratch/models "${PYTHON:-python}" -m pytest --quiet tests/examples/check_generation.py
