#!/usr/bin/env bash
# Uses the Go binding as its users do: from a module outside the checkout, against an installed
# library. Run it from the repository's root.
set -euo pipefail

fail() {
    echo "go_install: $*" >&2
    exit 1
}

[[ $# -eq 1 && -d $1 ]] || fail "usage: tests/packaging/go_install.sh PREFIX"
[[ -f bindings/go/go.mod ]] || fail "run this from the repository's root"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The install is copied so that it can be removed before the static program runs. The binding is
# copied because Go's cache keys a package by its folder, and not by what pkg-config said.
mkdir "$work/source"
cp -a "$1/." "$work/prefix"
cp -r --parents bindings/go examples/go "$work/source"

pc_file=$(find "$work/prefix" -name agentbox.pc -print -quit)
[[ -n $pc_file ]] || fail "there is no agentbox.pc under $1"
export PKG_CONFIG_PATH=${pc_file%/*}
export CGO_ENABLED=1 GOFLAGS=-buildvcs=false GOPROXY=off GOWORK=off
unset LD_LIBRARY_PATH
libdir=$(pkg-config --variable=libdir agentbox)

# expect WHAT WANTED COMMAND...: the command succeeds, and one line of its output is WANTED.
expect() {
    local what=$1 wanted=$2 output
    shift 2
    output=$("$@") || fail "$what failed: $output"
    grep -qxF -- "$wanted" <<<"$output" || fail "$what printed '$output', without '$wanted'"
    echo "ok: $what"
}

# block LANGUAGE DOCUMENT: the document's first code block in that language.
block() {
    awk -v fence="\`\`\`$1" '$0 == fence { inside = 1; next } inside && /^```/ { exit } inside' "$2" |
        grep '' || fail "$2 has no $1 block"
}

# try_program NAME: builds the program on stdin as the module $work/NAME, and runs it.
try_program() {
    local folder=$work/$1
    mkdir "$folder"
    cat >"$folder/main.go"
    go -C "$folder" mod init example.invalid/app 2>/dev/null
    block go.mod docs/go.md | sed "s|/path/to/agentbox|$work/source|" >>"$folder/go.mod"
    go -C "$folder" build -o shared
    [[ $(readelf -d "$folder/shared") == *libagentbox.so* ]] || fail "$1: not a shared link"
    expect "the program in the $1" 42 env LD_LIBRARY_PATH="$libdir" "$folder/shared"
}

block go docs/go.md | try_program manual
block go README.md | try_program readme

go -C "$work/source/examples/go" build -o "$work/tool"
tool=(env LD_LIBRARY_PATH="$libdir" "$work/tool")
expect "examples/go, with output" 42 "${tool[@]}" <<<'print(6 * 7)'
expect "examples/go, with a file" '[made "a.txt"]' "${tool[@]}" <<<'open("a.txt", "w")'
expect "examples/go, with a crash" '[exited with status 1]' "${tool[@]}" <<<'1 / 0'

block sh docs/go.md | (cd "$work/manual" && sh -e)
[[ $(readelf -d "$work/manual/app") != *NEEDED* ]] || fail "the static program needs a shared library"
rm -rf "$work/prefix"
expect "the static program, with the install removed" 42 env -i "$work/manual/app"
