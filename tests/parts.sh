# shellcheck shell=bash
# The parts of `./dev test`, a function each. ./dev reads this, and installs what they ask for.
# shellcheck disable=SC2154 # ./dev has the lists of packages, and finds Wasmtime

run_ctest() {
    ctest --test-dir "$1" --parallel 3 --output-on-failure --no-tests=error "${@:2}"
}

# run_soak caller|user ARGUMENT...
run_soak() {
    tests/fault/run-apart build/tests/soak/kit "$1" soak "${@:2}"
}

# run_fault caller|user ARGUMENT...
run_fault() {
    tests/fault/run-apart build/tests/fault/kit "$1" fault "${@:2}"
}

# Enough for a sanitizer's report, and much quicker to compile.
lightly='-DCMAKE_C_FLAGS_RELWITHDEBINFO=-O1 -g1 -DNDEBUG'
build_sanitized() { compile_tests build/sanitized -DAGENTBOX_SANITIZE=ON "$lightly"; }
build_threads() { compile_tests build/threads -DAGENTBOX_TSAN=ON "$lightly"; }

test_c() {
    need_node
    compile_tests build
    run_ctest build --exclude-regex '^(golang|fault|soak)'
}

test_sanitized() {
    build_sanitized
    # An ordinary user's code differs only in its limits and its ids, and the other level's in little more.
    run_ctest build/sanitized --exclude-regex '^(soak|guest_kernel)|(bulk|limits|cells|tenants|pools|audit).landlock' \
        --tests-regex '^(unit|fuzz|example)|caller$|takeover|^(limits|mounts|changes).namespaces.user'
}

test_fault() {
    compile_tests build
    run_ctest build --tests-regex '^(fault|soak)'
}

test_mutants() {
    need iproute2
    compile_tests build
    as_root tests/containment/mutants.py build/tests/kit
}

test_network() {
    need iproute2 curl openssl python3-pip python3-requests
    need_node
    [ -x /usr/bin/npm ] || [ -x /usr/local/bin/npm ] || need npm
    need_go
    need_python_tools
    compile_tests build
    as_root env PATH="$PATH" AGENTBOX="$PWD/build/bin/agentbox" AGENTBOX_TEST_ISOLATION="${AGENTBOX_TEST_ISOLATION-namespaces}" \
        tests/network/run build/venv/bin/python -B -m pytest -q -p no:cacheprovider tests/network
}

test_images() {
    need iproute2 skopeo umoci debootstrap zstd libarchive13
    need_python_tools
    compile_tests build
    unpack docker-registry
    if [ ! -f build/debian-root.tar ]; then
        echo "dev: making build/debian-root.tar with debootstrap"
        as_root tests/images/debian-root build/debian-root.tar
    fi
    as_root env AGENTBOX_BUILD="$PWD/build" AGENTBOX_DEBIAN_ROOT="$PWD/build/debian-root.tar" \
        PATH="$PWD/build/docker-registry/usr/bin:$PATH" \
        tests/images/run build/venv/bin/python -B -m pytest -q -p no:cacheprovider tests/images
}

# at_levels "LEVEL..." [sample]
at_levels() {
    local level
    compile_tests build
    need_runtimes
    for level in $1; do
        tests/nested "$PWD/build/tests/kit" "$level" "${@:2}"
    done
}

test_runtimes() {
    at_levels "gvisor emulated" sample
    run_soak caller 1000 gvisor
    run_fault caller --every 199 gvisor
}
test_gvisor() {
    at_levels gvisor
    AGENTBOX_TEST_ISOLATION=gvisor test_network
}
test_emulated() { at_levels emulated; }
test_microvm() { at_levels microvm; }

test_threads() {
    build_threads
    run_ctest build/threads --tests-regex '^(soak\..*|(hosts|jobs|files|audit|cells|pools)\.namespaces)\.caller'
}

test_python() {
    need_python_tools
    stage
    export PYTHONPATH=bindings/python
    local status=0 user=(setpriv --reuid 65534 --regid 65534 --clear-groups env HOME=/nonexistent PATH=/usr/bin:/bin)
    if [ "$(id -u)" != 0 ]; then
        true &
    elif "${user[@]}" test -r "$AGENTBOX_LIBRARY"; then
        "${user[@]}" build/venv/bin/python -m pytest -q -p no:cacheprovider &
    else
        echo "dev: not run again as an ordinary user, who can't read this checkout" &
    fi >build/python-user.log 2>&1
    build/venv/bin/python -m pytest -q || status=1
    wait $! || status=1
    cat build/python-user.log
    return $status
}

test_go() {
    need_go
    stage
    (cd bindings/go && GOEXPERIMENT=cgocheck2 go test -race -count=1 ./...)
}

test_frameworks() {
    need iproute2
    need_go
    need_frameworks
    stage
    # The package as users get it, entry points included, but over the library that is built already.
    install_for_frameworks --reinstall-package agentbox --no-deps --config-setting wheel.cmake=false .
    local status=0
    go -C examples/go/mcp test -count=1 ./... &
    as_root env PATH="$PWD/build/frameworks/bin:$PWD/build/stage/bin:$PATH" AGENTBOX_LIBRARY="$AGENTBOX_LIBRARY" \
        tests/frameworks/run python -m pytest -q tests/frameworks || status=1
    wait $! && return $status
}

test_wasm() {
    need_wasm
    need_go
    stage
    cc tests/wasm/from_c.c -Ibuild/stage/include -Lbuild/stage/lib -lagentbox -o build/wasm/from_c
    AGENTBOX_WASMTIME=$libwasmtime \
        AGENTBOX_PYODIDE=$PWD/build/wasm/node_modules/pyodide AGENTBOX_TEST_MODULE=$PWD/build/wasm/tool.wasm \
        PYTHONPATH=bindings/python PATH=$PWD/build/stage/bin:$PATH tests/wasm/run build/venv/bin/python build/wasm/from_c
    compile_tests build
    AGENTBOX_WASMTIME=$libwasmtime run_soak caller 1000 wasm
    AGENTBOX_WASMTIME=$libwasmtime run_fault caller --every 97 wasm
}

test_manual() {
    need iproute2 curl openssl skopeo libarchive13 runsc python3-pip python3-pandas
    need_wasm
    stage
    as_root build/venv/bin/python -B -m pytest -q -p no:cacheprovider tests/manual
}

test_slow() {
    need libpython3.11-testsuite
    need_go
    compile_tests build
    local status=0
    run_ctest build --tests-regex golang.namespaces.user &
    /usr/bin/python3 tests/programs/cpython.py build/bin/agentbox || status=1
    wait $! && return $status
}

test_packaging() {
    need_go
    dev_package
    stage
    tests/packaging/c_install.sh dist/*.deb
    tests/packaging/go_install.sh "$PWD/build/stage"
    env -u AGENTBOX_LIBRARY -u LD_LIBRARY_PATH \
        tests/packaging/python_install.sh "$PWD/build/venv/bin/python"
}

test_guest() {
    need "${for_guest[@]}"
    compile_tests build
    local status=0
    tests/guest/boot 6.1 tests/guest/suite build/tests/kit >build/guest-6.1.log 2>&1 &
    tests/guest/boot 6.12 tests/guest/suite build/tests/kit || status=1
    wait $! || status=1
    cat build/guest-6.1.log
    return $status
}

test_container() {
    need runc python3-yaml
    compile_tests build
    as_root env CI="${CI-}" tests/container/check.py build/tests/kit
}

test_systemd() {
    need "${for_guest[@]}" systemd libpam-systemd dbus dbus-user-session
    compile_tests build
    tests/guest/boot --systemd 6.12 tests/guest/systemd build
}

test_restrictions() {
    need "${for_guest[@]}"
    compile_tests build
    unpack apparmor
    tests/guest/boot 6.12 tests/guest/restrictions build build/apparmor/sbin/apparmor_parser
}

test_arm64() {
    local root=$PWD/build/arm64/root
    need "${for_guest[@]}" gcc-aarch64-linux-gnu qemu-system-arm qemu-user-static
    if [ ! -d "$root" ]; then
        echo "dev: unpacking Debian's arm64 packages into $root"
        tests/arm64/make-root "$root" "${for_arm64[@]}"
    fi
    compile build/arm64/built -DAGENTBOX_TESTS=ON -DAGENTBOX_WERROR=ON \
        -DCMAKE_TOOLCHAIN_FILE="$PWD/tests/arm64/toolchain.cmake" -DCMAKE_SYSROOT="$root"
    rm -rf "$root/checkout"
    mkdir "$root/checkout"
    cp -r docs tests build/arm64/built/tests/{kit,unit} "$root/checkout"
    (cd "$root/checkout" && "$OLDPWD/tests/guest/boot" --arm64 "$root" 6.12 tests/arm64/suite)
}
