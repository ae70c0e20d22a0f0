#!/usr/bin/env bash
# The shape of what is built: exports, hardening, and what the command may include.
set -euo pipefail
library=$1 helper=$2
failed=0
complain() {
    echo "abi: $*" >&2
    failed=1
}

declared=$(grep -oE '^[a-z][a-z_ *]*[ *]sandbox_[a-z_]+\(' include/agentbox.h |
    grep -oE 'sandbox_[a-z_]+' | sort)
exported=$(nm -D --defined-only "$library" | awk '$2 != "A" { print $3 }' |
    sed -E 's/@@AGENTBOX_[0-9.]+$//; t; s/$/ (unversioned)/' | sort)
[ "$declared" = "$exported" ] ||
    complain "the exports differ from the header: $(comm -3 <(echo "$declared") <(echo "$exported"))"

needed=$(readelf -d "$library" | awk '/NEEDED/ && !/\[(libc\.so|libpthread|ld-linux)/')
[ -z "$needed" ] || complain "the library links more than libc: $needed"
case $(readelf -lW "$helper") in *INTERP*) complain "the helper isn't static" ;; esac
for file in "$library" "$helper"; do
    facts=$(readelf -hldsW "$file")
    for wanted in 'Type: +DYN' GNU_RELRO BIND_NOW 'GNU_STACK.* RW +0x' __stack_chk_fail; do
        grep -qE "$wanted" <<<"$facts" || complain "$file lacks $wanted"
    done
done

! grep -nE '^#include "[a-z.]+/' bindings/cli/*.[ch] || complain "the command uses the library's insides"
exit $failed
