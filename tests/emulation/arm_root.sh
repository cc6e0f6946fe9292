# shellcheck shell=bash
# Unpacks Debian's arm64 Python and the aarch64 wheels that the tests import into $root.
# Nothing of that architecture is installed on the host.
root=$cache/arm64-$(sha256sum <tests/emulation/arm_root.sh | cut -c -16)

unpack_root() {
    local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o Dir::State="$root/apt" -o Dir::State::status=/dev/null -o Dir::Cache="$root/apt"
        -o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=1)
    rm -rf "$root"
    mkdir -p "$root"/apt/{lists,archives}/partial
    "${apt[@]}" update
    "${apt[@]}" install -y --download-only --no-install-recommends python3 libpython3-dev libstdc++6
    for package in "$root"/apt/archives/*.deb; do dpkg-deb -x "$package" "$root"; done
    rm -r "$root/apt"
    [[ -e $root/lib ]] || ln -s usr/lib "$root/lib"
    local version
    version=$(readlink "$root/usr/bin/python3")
    local install=("$python" -m pip install --quiet --target "$root/wheels" --only-binary :all:
        --python-version "${version#python}" --platform=manylinux{_2_28,_2_27,2014}_aarch64)
    "${install[@]}" numpy flatbuffers ml_dtypes xxhash pillow pytest hypothesis
    # For the schema, with which the tests write files.
    "${install[@]}" --no-deps ai-edge-litert==2.4.1
    # Bytecode is portable, and quicker to write here if the versions are the same.
    "$python" -m compileall -qq "$root/usr/lib/$version" || true
    touch "$root/complete"
}

[[ -f $root/complete ]] || unpack_root
