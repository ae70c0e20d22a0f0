#!/usr/bin/env bash
# The shape of what is built: exports, hardening, and which folder may include which.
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

declare -A may_include=(
    [base]=""
    [wire]="base"
    [net]="base wire"
    [ledger]="base wire"
    [audit]="base wire"
    [store]="base ledger"
    [image]="base policy store"
    [unpacker]="base"
    [wasi]="base wire"
    [changes]="base wire policy"
    [clerk]="base wire"
    [policy]="base wire net ledger store"
    [host]="base wire ledger store policy image changes"
    [cgroup]="base wire ledger"
    [confine]="base wire"
    [sentry]="base wire confine"
    [proxy]="base wire net sentry"
    [tracer]="base wire net sentry"
    [broker]="base wire confine"
    [runner]="base wire confine broker"
    [bridge]="base wire net"
    [runtime]="base wire"
    [init]="base wire net confine broker runner bridge runtime"
    [keeper]="base wire gauge audit ledger cgroup confine ids mold init clerk runtime"
    [inner]="base wire net gauge runner bridge init"
    [template]="base wire runner"
    [ids]="base wire"
    [gauge]="base wire"
    [mold]="base wire ids init"
    [steward]="base wire ids keeper init mold"
    [spawner]="base wire keeper mold steward inner"
)
for path in lib/*/; do
    folder=$(basename "$path")
    while read -r other; do
        [[ " $folder ${may_include[$folder]-} " == *" $other "* ]] ||
            complain "lib/$folder includes lib/$other"
    done < <(sed -nE 's|^#include "([a-z]+)/.*|\1|p' $(find "$path" -name '*.[ch]') | sort -u)
done
! grep -nE '^#include "[a-z.]+/' bindings/cli/*.[ch] || complain "the command uses the library's insides"
exit $failed
