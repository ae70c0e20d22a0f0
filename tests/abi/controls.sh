#!/usr/bin/env bash
# Shows that pins.py and imports.sh can fail, and for the right reason. Nothing built here is run.
set -euo pipefail
cc=$1 library=$2
here=$(dirname "$0")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
failed=0

# refuses PATTERN COMMAND...
refuses() {
    local said
    if said=$("${@:2}" 2>&1) || ! grep -qE "$1" <<<"$said"; then
        printf 'abi: no refusal like "%s" from: %s\n%s\n' "$1" "${*:2}" "$said" >&2
        failed=1
    fi
}

pins() {
    "$here/pins.py" --cc "$cc" --header "$work/agentbox.h" --pins "$work/pins" "$library" "$@"
}

# edited HEADER_EDIT [PINS_EDIT [FLAG]]
edited() {
    cp "$work/today" "$work/pins"
    sed -i -E "${2-}" "$work/pins"
    sed -E "$1" "$here/../../include/agentbox.h" >"$work/agentbox.h"
    pins "${@:3}"
}

# with_code STATEMENT
with_code() {
    printf '#include <%s.h>\n' stdio stdlib sys/prctl sys/syscall unistd >"$work/code.c"
    echo "void code(void) { $1; }" >>"$work/code.c"
    "$cc" -w -shared -fPIC "$work/code.c" -o "$work/plain.so"
    "$cc" -w -shared -fPIC "$work/code.c" -o "$work/named.so" -include "$here/named_calls.h"
    "$here/imports.sh" "$work/plain.so" "$work/named.so"
}

# Against pins of its own, so that one change to the real header fails one test only.
: >"$work/today"
edited '' '' --write 2>/dev/null
cp "$work/pins" "$work/today"
edited ''

added='only add to the ABI'
refuses "$added" edited 's/^\} sandbox_options;/uint64_t more; &/'
refuses "$added" edited 's/^\} sandbox_result;/uint64_t more; &/'
refuses "$added" edited 's/^enum sandbox_status \{/struct sandbox_more { int a; }; &/'
refuses "$added" edited 's/SANDBOX_OK = 0,/& SANDBOX_MORE = -99,/'
refuses "$added" edited 's/char reserved\[256\]/uint64_t more; char reserved[248]/'
refuses "$added" edited '' '/^function sandbox_exec@/d'
refuses 'BREAK: function sandbox_exec@OTHER is gone' edited '' 's/(sandbox_exec@)[^:]*/\1OTHER/'
refuses 'BREAK: function sandbox_fd@.* was' edited 's/^int sandbox_fd/int64_t sandbox_fd/'
refuses 'BREAK: field sandbox_options.pids was' edited 's/double cpus;/& uint64_t more;/'
refuses 'BREAK: field sandbox_options.cpus was' edited 's/double cpus;/uint64_t cpus;/'
refuses 'BREAK: .*size is fixed' edited 's/^\} sandbox_error;/int32_t more; &/'
refuses 'BREAK: .*padding' edited '' '/^field sandbox_request.port:/d'
refuses 'BREAK: constant SANDBOX_OK' edited 's/SANDBOX_OK = 0/SANDBOX_OK = 1/'
refuses 'BREAK: macro SANDBOX_UNLIMITED' edited 's/<< 63/<< 62/'
refuses 'BREAK' edited 's/SANDBOX_OK = 0/SANDBOX_OK = 1/' '' --write
cmp "$work/today" "$work/pins"
edited 's/^\} sandbox_options;/uint64_t more; &/' '' --write 2>/dev/null
pins

with_code 'syscall(SYS_capget, 0, 0)'
refuses 'imports exit,' with_code 'exit(0)'
refuses 'imports puts,' with_code 'puts("")'
refuses 'imports fork,' with_code 'fork()'
refuses 'imports chdir,' with_code 'chdir("")'
refuses 'imports syscall_SYS_setsid,' with_code 'syscall(SYS_setsid)'
refuses 'imports prctl_PR_SET_DUMPABLE,' with_code 'prctl(PR_SET_DUMPABLE, 0)'
refuses 'uses syscall in a way' with_code '(syscall)(SYS_setsid)'
case $(uname -m) in aarch64) trap_in='svc 0' ;; *) trap_in=syscall ;; esac
refuses 'instruction of its own' with_code "__asm__(\"$trap_in\")"
exit $failed
