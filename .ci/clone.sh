# Moves into a clean clone of the last commit, with the test data beside it.
checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export CI=true

command -v dot >/dev/null || (PYTHON=python3 source "$checkout/tests/emulation/common.sh" && debian_packages graphviz)
git clone --quiet "$checkout" "$scratch/nnexec"
ln -s "$checkout/../shared" "$scratch/shared"
cd "$scratch/nnexec"
