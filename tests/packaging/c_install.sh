#!/usr/bin/env bash
# Unpacks the .deb outside the checkout, and builds the README's C program against it in each way
# that the docs give.
set -euo pipefail
repository=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
dpkg-deb --extract "$1" "$work/root"
cd "$work"
PKG_CONFIG_PATH=$(dirname "$(find "$work/root" -name agentbox.pc)")
export PKG_CONFIG_PATH PATH=$work/root/usr/bin:$PATH
unset LD_LIBRARY_PATH
libraries=$(pkg-config --variable=libdir agentbox)

expect() {
    [ "$2" = "$3" ] || { printf '%s: got\n%s\nand not\n%s\n' "$1" "$2" "$3" >&2 && exit 1; }
    echo "ok: $1"
}

block() {
    awk -v fence="\`\`\`$1" '/^```$/ { inside = 0 } inside; $0 == fence { inside = 1 }' \
        "$repository/README.md"
}

block c >hello.c
expect "the README's program is the example" "$(cat hello.c)" "$(cat "$repository/examples/hello.c")"

read -ra flags < <(pkg-config --cflags --libs agentbox)
cc hello.c "${flags[@]}" -o shared
expect pkg-config "$(LD_LIBRARY_PATH=$libraries ./shared)" 42
c++ -x c++ hello.c "${flags[@]}" -o from-c++
expect C++ "$(LD_LIBRARY_PATH=$libraries ./from-c++)" 42
read -ra flags < <(pkg-config --static --cflags --libs agentbox)
cc -static hello.c "${flags[@]}" -o static
expect "a static link" "$(./static)" 42

cat >CMakeLists.txt <<'CMAKE'
cmake_minimum_required(VERSION 3.20)
project(hello C)
find_package(agentbox 0.1 REQUIRED)
add_executable(hello hello.c)
target_link_libraries(hello agentbox::agentbox)
CMAKE
cmake -S . -B cmake -G Ninja -DCMAKE_PREFIX_PATH="$work/root/usr" >/dev/null
cmake --build cmake >/dev/null
expect find_package "$(cmake/hello)" 42

expect "the man page's flags" \
    "$(sed -n '/^\.TP/!d; n; s/^\.BI\? \\-\\-\([a-z\\-]*\).*/\1/p' root/usr/share/man/man1/agentbox.1 | tr -d "\\\\")" \
    "$(agentbox --help | sed -n 's/^  --\([a-z-]*\).*/\1/p')"
