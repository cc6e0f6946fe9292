#!/usr/bin/env bash
# Run a command on an emulated Tiger Lake, to execute the AVX-512 VNNI kernels
# on a host without them. Bochs is used because QEMU's TCG has no AVX-512.
#
#   run_x86.sh [--with PATH]... [--timeout SECONDS] -- python -m pytest ARGS
#
# The guest sees the Python environment, the checkout and each --with path at their
# host paths, starts in the same directory, and gets NNEXEC_*, PYTEST_* and
# PYTHONPATH. It has no network and no stdin, stderr is merged into stdout, and its
# writes are lost. A `python -m pytest` command first collects on the host.
# The exit status is the command's, 124 after the time limit (default 1800 s),
# or 125 if the guest failed. Needs an x86-64 Debian host.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/nnexec-emulation
export PATH=$PATH:/usr/sbin:/sbin

die() { echo "run_x86.sh: $*" >&2; exit 125; }

limit=1800
paths=("$(dirname "$(dirname "$here")")")
while [[ $# -gt 1 && $1 != -- ]]; do
    case $1 in
        --with) paths+=("$(realpath -es "$2")") || die "no such path: $2" ;;
        --timeout) limit=$2 ;;
        *) break ;;
    esac
    shift 2
done
[[ $# -gt 1 && $1 == -- && $limit =~ ^[1-9][0-9]*$ ]] ||
    die "usage: run_x86.sh [--with PATH]... [--timeout SECONDS] -- COMMAND..."
shift
# The environment to copy is that of the command, if the command is a Python.
if [[ ${1##*/} == python* ]]; then python=$1; else python=python3; fi
python=$(command -v "$python") || die "no such Python"
python=$("$python" -c 'import sys; print(sys.executable)')

mkdir -p "$cache"
run=$(mktemp -d "$cache/run.XXXXXX")
emulator=
trap '[[ -z $emulator ]] || kill -KILL -- "-$emulator" 2>/dev/null || true; rm -rf "$run"' EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

# A FAT disk with Debian's kernel (unpacked, never installed) and guest_init.sh.
build_boot_disk() (
    cd "$run"
    apt-get download -qq -o APT::Sandbox::User="$(id -un)" \
        "$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends:/ { print $2; exit }')"
    dpkg-deb -x linux-image-*.deb kernel
    version=$(ls kernel/lib/modules)
    depmod -b kernel "$version"
    mkdir -p initrd/{bin,modules}
    cp /bin/busybox initrd/bin/
    install "$here/guest_init.sh" initrd/init
    # Numbered, so that the guest loads each module after those it depends on.
    # Without their BTF and signatures, which take the guest seconds to check.
    modprobe -d kernel -S "$version" -a --show-depends ata_piix sd_mod squashfs overlay |
        awk '$1 == "insmod" && !seen[$2]++ { print 100 + NR, $2 }' |
        while read -r number module; do objcopy -R .BTF "$module" "initrd/modules/$number.ko"; done
    (cd initrd && find . | cpio --quiet -o -H newc) >initrd.img
    echo "DEFAULT linux
LABEL linux
KERNEL vmlinuz
APPEND initrd=initrd.img ${kernel_options[*]}" >syslinux.cfg
    mformat -i boot.img -C -t 64 -h 16 -s 63 ::
    mcopy -i boot.img kernel/boot/vmlinuz-* ::vmlinuz
    mcopy -i boot.img initrd.img syslinux.cfg ::
    syslinux boot.img
    mv boot.img "$1"
)

kernel_options=(
    console=ttyS0,115200 quiet
    # Keep Linux to plain XSAVE and string copies: compacted XSAVE is faulty in Bochs 2.7.
    clearcpuid=xsaves,xsavec,fsrm,pku
    # The rest skips work that only costs time here.
    mitigations=off nokaslr cryptomgr.notests init_on_alloc=0 audit=0 nowatchdog tsc=reliable
    ipv6.disable=1 i8042.nokbd i8042.noaux
    initcall_blacklist=tracer_init_tracefs,trace_eval_init,init_kprobe_trace,slab_sysfs_init
    # Bochs counts one TSC tick an instruction. Taken for the GHz that CPUID
    # claims, every delay and sleep would last ten times as long.
    tsc_early_khz=200000
)

# Print the files and links under each argument, leaving out what no test reads.
list_files() {
    find -H "$@" \( -name .git -o -name '.*_cache' -o -name '*.a' -o -name '*.opt-[12].pyc' \) -prune \
        -o ! -type d -print
}

# pack IMAGE [TAR ARGUMENT]...: pack the files named on stdin, with the shared
# libraries they load. Uncompressed, as unpacking would be emulated.
pack() {
    cat >"$run/files"
    {
        cat "$run/files"
        xargs -rd '\n' sh -c 'find -L "$@" -maxdepth 0 -type f \( -name "*.so" -o -perm -100 \)' - <"$run/files" |
            { xargs -rd '\n' ldd 2>/dev/null || true; } | sed -n 's|^\t\(.* => \)\?\(/.*\) (0x.*|\2|p'
    } | "$python" "$here/follow_links.py" |
        tar -c --no-recursion --null -T - "${@:2}" 2> >(grep -v 'Removing leading' >&2) |
        mksquashfs - "$run/packed.img" -tar -noI -noD -noF -no-xattrs -no-duplicates -processors 1 \
            -b 32K -quiet -no-progress
    truncate -s %$((16 * 63 * 512)) "$run/packed.img" # Bochs wants whole cylinders.
    mv "$run/packed.img" "$1"
}

digest() { sha256sum | cut -c -16; }

(
    PYTHON=$python
    source "$here/common.sh"
    debian_packages binutils bochs bochs-term bochsbios vgabios busybox-static cpio kmod mtools squashfs-tools syslinux
) >&2
boot=$cache/boot-$({ cat "$here/guest_init.sh"; echo "${kernel_options[*]}"; declare -f build_boot_disk; } | digest).img
[[ -f $boot ]] || build_boot_disk "$boot" >&2

# Compile on the host, where it is hundreds of times quicker. Pytest keeps its own
# bytecode for tests and plugins, which collecting writes.
mapfile -t roots < <("$python" -c '
import site, sysconfig
print(sysconfig.get_path("stdlib"), *site.getsitepackages(), sep="\n")')
unset PYTHONDONTWRITEBYTECODE
"$python" -m compileall -qq -x '/\.' "${paths[0]}" >/dev/null || true
if [[ ${2-} == -m && ${3-} == pytest ]]; then
    PYTEST_ADDOPTS=--collect-only timeout 120 "$@" </dev/null &>/dev/null || true
fi

# The Python environment is large and seldom changes, so its image is kept.
{
    find "${roots[0]}" -mindepth 1 -maxdepth 1 ! -name site-packages ! -name test
    printf '%s\n' "${roots[@]:1}" "$python" "${python%/*}"/python{,3} "${python%/*/*}/pyvenv.cfg" /etc/ld.so.cache
} | while read -r path; do [[ ! -e $path ]] || list_files "$path"; done | sort -u >"$run/env.list"
prefix=$cache/env-$(digest <<<"${python%/*}")
env=$prefix-$({ xargs -d '\n' stat -c '%n %s %Y' <"$run/env.list"; declare -f pack; } | digest).img
if [[ ! -f $env ]]; then
    rm -f "$prefix"-*.img
    pack "$env" <"$run/env.list"
fi

quote() { printf "'%s' " "${@//\'/\'\\\'\'}"; }
{
    echo "export $(quote "PATH=${python%/*}:/bin") HOME=/tmp LANG=C.UTF-8"
    echo "export PYTHONUNBUFFERED=1 PYTHONDONTWRITEBYTECODE=1"
    # Lazy binding saves registers with XSAVEC, and faults under Bochs 2.7.
    echo "export GLIBC_TUNABLES=glibc.cpu.hwcaps=-XSAVEC"
    # So do OpenBLAS's AVX-512 kernels, which the reference driver would call.
    echo "export OPENBLAS_CORETYPE=Haswell"
    for name in "${!NNEXEC_@}" "${!PYTEST_@}" ${PYTHONPATH+PYTHONPATH}; do
        echo "export $(quote "$name=${!name}")"
    done
    echo "mkdir -p $(quote "$PWD") && cd $(quote "$PWD") && $(quote "$@")"
} >"$run/command.sh"
list_files "${paths[@]}" | pack "$run/job.img" -C "$run" command.sh

cd "$run"
ln -s "$env" env.img
cp "$boot" boot.img
# Guest time counts instructions (sync=none), so it is the same under any load.
cat >bochsrc <<'END'
cpu: model=tigerlake, ips=200000000, reset_on_triple_fault=0
clock: sync=none, time0=utc
memory: guest=1024, host=1024
romimage: file=/usr/share/bochs/BIOS-bochs-latest, options=fastboot
vgaromimage: file=/usr/share/vgabios/vgabios.bin
display_library: term
vga: update_freq=1
sound: driver=dummy
speaker: enabled=0
ata0-master: type=disk, path=boot.img
ata0-slave: type=disk, path=env.img, mode=volatile
ata1-master: type=disk, path=job.img
boot: disk
com1: enabled=1, mode=file, dev=kernel.log
com2: enabled=1, mode=file, dev=output
com3: enabled=1, mode=file, dev=status
log: bochs.log
panic: action=fatal
END
touch kernel.log output status bochs.log
echo continue >debugger.rc # Debian's build starts in its debugger.
TERM=vt100 timeout -s KILL "$limit" bochs -q -f bochsrc -rc debugger.rc </dev/null &>bochs.out &
emulator=$! # Also the process group that timeout makes for itself and Bochs.
tail -c +1 -s 0.2 -f --pid "$emulator" output &
wait "$emulator" 2>/dev/null && ended=0 || ended=$?
emulator=
wait
if [[ -s status ]]; then exit "$(<status)"; fi
if ((ended == 137)); then
    echo "run_x86.sh: stopped after $limit seconds" >&2
    exit 124
fi
tail -n 25 kernel.log bochs.log bochs.out >&2
die "the guest stopped without a status"
