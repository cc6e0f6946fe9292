#!/usr/bin/env bash
# Builds nnexec and runs its tests on the oldest Python at hand, with the oldest release of each
# dependency that pyproject.toml allows. Any arguments go to pytest.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
source "$root/tests/pythons.sh"

git clone --quiet "$root" "$work/source"
ln -s "$(realpath "$root/../shared")" "$work/shared"
cd "$work/source"
sed -n '/^\[build-system\]/,/^\[project.optional-dependencies\]/p' pyproject.toml |
    grep -oE '"[A-Za-z_]+>=[0-9.]+"' | sed 's/"//g; s/>=/==/' | tee "$work/floors.txt"
"${pythons[0]}" -m venv .venv
.venv/bin/pip install --quiet --requirement "$work/floors.txt"
.venv/bin/pip install --quiet --no-build-isolation --constraint "$work/floors.txt" --editable '.[test]'
CI=true .venv/bin/python -m pytest --quiet -n auto --dist worksteal "$@"
