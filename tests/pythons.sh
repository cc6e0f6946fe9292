# shellcheck shell=bash
# Sets `pythons` to the interpreters at hand that nnexec supports, the oldest first.
mapfile -t pythons < <(
    for python in $(compgen -c | grep -E '^python3\.1[0-9]$') "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.1*/bin/python; do
        "$python" -c 'import sys, ensurepip; print(sys.version_info.minor, sys.executable)' 2>/dev/null || true
    done | sort -n | cut -d' ' -f2
)
