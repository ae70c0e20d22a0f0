#!/usr/bin/env bash
# Holds LIBRARY to imports.txt. NAMED is the same code built with named_calls.h.
set -euo pipefail
library=$1 named=$2
list=$(dirname "$0")/imports.txt

imports_of() {
    nm -D --undefined-only --format=just-symbols "$1" |
        sed -E 's/@.*//; s/^__isoc[0-9]+_//; s/^__(.+)_(chk|2)$/\1/'
}

allowed=$(sed 's/#.*//' "$list" | tr -s ' \n' '\n')
imports=$(imports_of "$library")
named_imports=$(imports_of "$named")
code=$(objdump -d --no-show-raw-insn "$library")

faults=$(
    printf '%s\n' "$imports" "$named_imports" | sort -u | grep -vxF "$allowed" |
        sed 's/.*/the library imports &, which is not allowed/' || true
    grep -xE 'syscall|prctl' <<<"$named_imports" |
        sed 's/.*/the library uses & in a way that hides what it asks for/' || true
    ! grep -qE ':\s+(syscall|svc)\b' <<<"$code" ||
        echo "the library enters the kernel by an instruction of its own"
)
[ -n "$faults" ] || exit 0
echo "abi: ${faults//$'\n'/$'\n'abi: }" >&2
echo "abi: if it can't exit, print, fork or change the process, add it to $list, with why" >&2
exit 1
