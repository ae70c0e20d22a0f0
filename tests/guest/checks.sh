# shellcheck shell=bash disable=SC2034 # `failed` is for the script that reads this in
# What the scripts that run inside the QEMU guest share.
if ! grep -qsaE '^QEMU$|linux,dummy-virt' /sys/class/dmi/id/sys_vendor /proc/device-tree/compatible ||
    ! grep -qw agentbox.disposable /proc/cmdline; then
    echo "this reconfigures the machine, so it runs only under tests/guest/boot" >&2
    exit 1
fi
failed=0

# expect TITLE PATTERN COMMAND...: all that the command prints, on either stream, matches the glob.
expect() {
    local output
    output=$("${@:3}" 2>&1) || true
    # shellcheck disable=SC2053 # a glob is meant
    if [[ $output == $2 ]]; then
        echo "ok   ${SECONDS}s $1"
    else
        printf 'FAIL %s\n  wanted: %s\n  got: %s\n' "$1" "$2" "$output"
        failed=1
    fi
}
