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

module=agentbox.invalid/agentbox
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

# make_module DOCUMENT FOLDER: a module whose program is the document's first Go block.
make_module() {
    [[ -f $1 ]] || fail "$1 is missing"
    mkdir "$2"
    awk '/^```go$/ { inside = 1; next } inside && /^```/ { exit } inside' "$1" >"$2/main.go"
    [[ -s $2/main.go ]] || fail "$1 has no Go block"
    go -C "$2" mod init example.invalid/app 2>/dev/null
    go -C "$2" mod edit -require "$module@v0.0.0" -replace "$module=$work/source/bindings/go"
}

for document in docs/go.md README.md; do
    folder=$work/$(basename "$document" .md)
    make_module "$document" "$folder"
    go -C "$folder" build -o shared
    [[ $(readelf -d "$folder/shared") == *libagentbox.so* ]] || fail "$document: not a shared link"
    expect "the program in $document" 42 env LD_LIBRARY_PATH="$libdir" "$folder/shared"
done

go -C "$work/source/examples/go" build -o "$work/tool"
tool=(env LD_LIBRARY_PATH="$libdir" "$work/tool")
expect "examples/go, with output" 42 "${tool[@]}" <<<'print(6 * 7)'
expect "examples/go, with a file" '[made "a.txt"]' "${tool[@]}" <<<'open("a.txt", "w")'
expect "examples/go, with a crash" '[exited with status 1]' "${tool[@]}" <<<'1 / 0'

go -C "$work/go" build -tags netgo -ldflags '-extldflags -static' -o "$work/static"
[[ $(readelf -d "$work/static") != *NEEDED* ]] || fail "the static program needs a shared library"
rm -rf "$work/prefix"
expect "the static program, with the install removed" 42 env -i "$work/static"
