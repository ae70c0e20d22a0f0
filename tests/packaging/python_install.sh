#!/usr/bin/env bash
# Installs the Python package in each way that a user can, outside the checkout, and runs the
# README's example and the agentbox command. The git URL installs what is committed.
#
#   tests/packaging/python_install.sh PYTHON    one that has build; after ./dev package
set -euo pipefail
python=$(realpath --no-symlinks "$(command -v "${1:?usage: python_install.sh PYTHON}")")
repository=$PWD
platform=manylinux_2_34_$(uname -m)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset AGENTBOX_LIBRARY LD_LIBRARY_PATH PYTHONPATH
export PIP_DISABLE_PIP_VERSION_CHECK=1

fail() {
    echo "$1" >&2
    exit 1
}

quietly() {
    "$@" >log 2>&1 || { cat log >&2 && fail "failed: $*"; }
}

# first_block LANGUAGE PAGE
first_block() {
    awk -v start="\`\`\`$1" '/^```/ && inside { exit } inside; $0 == start { inside = 1 }' "$repository/$2"
}

# check_install NAME COMMAND...
check_install() {
    local bin=$work/venv-$1/bin
    "$python" -m venv "venv-$1"
    PATH=$bin:$PATH PIP_NO_CACHE_DIR=1 quietly "${@:2}"
    [ "$("$bin/python" example.py)" = "b'42\n'" ] || fail "$1: the README's example is wrong"
    [ "$("$bin/agentbox" run -- echo 42 </dev/null)" = 42 ] || fail "$1: agentbox run is wrong"
    echo "ok: pip install of the $1"
}

first_block python README.md >example.py

quietly "$python" -m build --sdist --outdir dist "$repository"
wheel=$(echo "$repository"/dist/agentbox-*-py3-none-*"$platform"*.whl)
"$python" -m zipfile --extract "$wheel" unpacked
for file in agentbox/libagentbox.so agentbox/py.typed scripts/agentbox licenses/LICENSE \
    licenses/NOTICE; do
    [ -n "$(find unpacked -path "*/$file")" ] || fail "the wheel lacks $file"
done
[ -z "$(find unpacked -path '*.libs/*')" ] || fail "the wheel needs a library beyond $platform"
paths=$(strings unpacked/agentbox/libagentbox.so | grep '/agentbox/agentbox-helper$')
! grep -vE '^/usr(/local)?/libexec/' <<<"$paths" ||
    fail "the helper's fallback path isn't one that only root can write"
echo "ok: the wheel is $platform"

check_install wheel pip install "$wheel"
mkdir source
tar -xf dist/*.tar.gz -C source --strip-components 1
check_install sdist sh -ec "$(first_block sh docs/python.md | sed "s|/path/to/libagentbox|$work/source|")"
check_install git-url pip install "git+file://$repository"

# Searching for libraries only under an empty folder is as good as not having them.
mkdir empty
if CMAKE_ARGS="-DCMAKE_FIND_ROOT_PATH=$work/empty -DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY" \
    venv-wheel/bin/pip wheel --no-cache-dir dist/*.tar.gz >log 2>&1; then
    fail "the build succeeded without its dependencies"
fi
grep -q libseccomp-dev log || { cat log >&2 && fail "the missing package isn't named"; }
echo "ok: a missing build dependency is named"
