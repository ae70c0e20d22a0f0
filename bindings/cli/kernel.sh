# shellcheck shell=sh
# The work of `agentbox kernel prepare`, which carries this text: a guest kernel from a distribution's.
#
#   kernel.sh DATA_FOLDER SOURCE      SOURCE is a .deb, a folder like /, or empty for the best at hand
#
# It leaves kernel-1/current, a link to a folder with the file `kernel` and, in `modules`, the drivers,
# whose names sort in the order of loading. lib/policy/optional/kernel.c and lib/runtime read that.
set -eu
export LC_ALL=C
umask 022
unset CDPATH
store=$1/kernel-1 source=$2
drivers='virtio_mmio virtio_console 9pnet_virtio 9p'

say() {
    printf 'agentbox: kernel: %s\n' "$*" >&2
}

fail() {
    reported=yes
    say "$@"
    exit 125
}

# need PROGRAM PACKAGE
need() {
    command -v "$1" >/dev/null || fail "$1 isn't installed: apt-get install $2"
}

finish() {
    status=$?
    [ -z "$work" ] || rm -rf "$work"
    [ $status = 0 ] || [ -n "$reported" ] || fail "it stopped halfway; run it again"
}

open_store() {
    (umask 077 && mkdir -p "$store") || fail "can't make $store"
    if [ -L "$store" ] || [ "$(stat -c %u:%a "$store")" != "$(id -u):700" ]; then
        fail "$store must be this user's, and closed to others (chmod 700)"
    fi
    exec 9<"$store"
    flock 9
    work=$(mktemp -d "$store/work.XXXXXX")
}

# Whether the file's first bytes are these, in hexadecimal.
starts_with() {
    [ "$(od -An -tx1 -N $((${#2} / 2)) "$1" | tr -d ' \n')" = "$2" ]
}

# number_at FILE OFFSET WIDTH
number_at() {
    od -An -tu"$3" -j "$2" -N "$3" "$1" | tr -d ' '
}

# Sets `expander` to the program for this file: cat, if it is in no format that is known here.
choose_expander() {
    expander='cat'
    if starts_with "$1" fd377a585a00; then
        need xz xz-utils && expander='xz -dc'
    elif starts_with "$1" 28b52ffd; then
        need zstd zstd && expander='zstd -qdc'
    elif starts_with "$1" 1f8b; then
        need gzip gzip && expander='gzip -dc'
    fi
}

find_module() {
    find "$modules/" -type f \( -name "$1" -o -name "$1.xz" -o -name "$1.zst" -o -name "$1.gz" \) \
        2>/dev/null | sort | head -n 1
}

# A module's name may have either of - and _ where its file's has the other.
file_pattern() {
    printf '%s.ko' "$1" | sed 's/[-_]/[-_]/g'
}

is_built_in() {
    grep -qs "/$(file_pattern "$1")\$" "$modules/modules.builtin"
}

# Sets `release`, `image` and `modules` to the newest kernel beneath the folder that can be a guest's,
# or else `lack` to what is wrong with the last one tried.
choose_kernel() {
    lack="it has no boot/vmlinuz-RELEASE"
    for release in $(find "$1/boot/" -maxdepth 1 -name 'vmlinuz-*' -printf '%f\n' 2>/dev/null |
        sed -n 's/^vmlinuz-\([A-Za-z0-9._+~-]*\)$/\1/p' | sort -rV); do
        image=$1/boot/vmlinuz-$release modules=$1/usr/lib/modules/$release lack=
        [ -d "$modules" ] || modules=$1/lib/modules/$release
        [ -r "$image" ] || lack="this user can't read $image"
        for driver in $drivers; do
            is_built_in "$driver" || [ -n "$(find_module "$(file_pattern "$driver")")" ] ||
                lack="Linux $release lacks the driver $driver, as kernels for clouds often do"
        done
        [ -n "$lack" ] || return 0
    done
    return 1
}

# Unpacked, never installed, so none of the package's scripts runs.
unpack() {
    need dpkg-deb dpkg
    dpkg-deb --extract "$1" "$work/package" || fail "$1 isn't a whole Debian package"
    choose_kernel "$work/package" || fail "$1 won't do: $lack"
}

download() {
    advice="name a kernel's .deb, or a folder with boot/vmlinuz-RELEASE and lib/modules/RELEASE"
    command -v apt-get >/dev/null || fail "no installed kernel will do ($lack), and there is no apt-get; $advice"
    package=$(apt-cache depends linux-image-amd64 2>/dev/null |
        sed -n 's/^ *Depends: \(linux-image-[0-9].*\)/\1/p' | head -n 1)
    [ -n "$package" ] ||
        fail "no installed kernel will do ($lack), and apt knows no linux-image-amd64; run apt-get update, or $advice"
    say "downloading $package"
    (cd "$work" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$package") ||
        fail "apt-get couldn't download $package; run apt-get update, or $advice"
    unpack "$work"/*.deb
}

find_source() {
    if [ -z "$source" ]; then
        choose_kernel "" || download
    elif [ -d "$source" ]; then
        choose_kernel "$source" || fail "$source won't do: $lack"
    elif [ -f "$source" ]; then
        unpack "$source"
    else
        fail "$source: no such file or folder"
    fi
}

# A kernel with a PVH entry starts from its ELF file, and needn't expand itself at every boot. The
# offsets are those of Linux's x86 boot protocol; the payload's last four bytes are its full size.
add_kernel() {
    [ "$(number_at "$image" 514 4 2>/dev/null)" = $((0x53726448)) ] || fail "$image isn't a kernel for x86"
    cat "$image" >"$work/new/kernel"
    grep -qsx CONFIG_PVH=y "${image%/*}/config-$release" || return 0
    start=$((($(number_at "$image" 497 1) + 1) * 512 + $(number_at "$image" 584 4)))
    length=$(number_at "$image" 588 4)
    tail -c +$((start + 1)) "$image" | head -c "$length" >"$work/payload"
    starts_with "$work/payload" 1f8b || truncate -s -4 "$work/payload"
    choose_expander "$work/payload"
    $expander <"$work/payload" >"$work/vmlinux" || fail "$image is damaged"
    if starts_with "$work/vmlinux" 7f454c46; then mv "$work/vmlinux" "$work/new/kernel"; fi
}

# After those that it depends on, which a module names itself: a package has no modules.dep.
add_module() {
    case $1 in *[!A-Za-z0-9_-]*) fail "Linux $release has a damaged driver" ;; esac
    if [ -e "$work/$1.ko" ] || is_built_in "$1"; then return 0; fi
    file=$(find_module "$(file_pattern "$1")")
    [ -n "$file" ] || fail "Linux $release lacks the driver $1"
    choose_expander "$file"
    if ! $expander <"$file" >"$work/$1.ko" || ! starts_with "$work/$1.ko" 7f454c46; then
        fail "$file is damaged"
    fi
    for needed in $(tr '\0' '\n' <"$work/$1.ko" | sed -n 's/^depends=//p' | tr , ' '); do
        add_module "$needed"
    done
    order=$((order + 1))
    ln "$work/$1.ko" "$work/new/modules/$order-$1.ko"
}

# A sandbox or a pool holds a lock on the folder that it uses, which then stays until a later run.
publish() {
    name=$release.${work##*.}
    sync -f "$work/new"
    mv "$work/new" "$store/$name"
    ln -s "$name" "$work/current"
    mv -T "$work/current" "$store/current"
    for old in "$store"/*; do
        case ${old##*/} in current | "$name") ;; *) flock -n "$old" rm -rf "$old" || true ;; esac
    done
}

work='' reported='' order=100
trap finish EXIT
trap 'exit 1' HUP INT TERM
[ "$(uname -m)" = x86_64 ] || fail "virtual machines are for x86-64 alone, and this is $(uname -m)"
need flock util-linux
open_store
find_source
mkdir -p "$work/new/modules"
add_kernel
for driver in $drivers; do
    add_module "$driver"
done
publish
echo "Linux $release is ready in $store"
