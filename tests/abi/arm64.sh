#!/usr/bin/env bash
# Compiles the library and the command for arm64, without linking. BUILD has the generated files.
set -euo pipefail
build=$1
git ls-files -z 'lib/*.c' 'bindings/cli/*.c' | xargs -0 -n 1 -P "$(nproc)" \
    aarch64-linux-gnu-gcc -c -o /dev/null -O1 -D_GNU_SOURCE -Werror -Wall -Wextra -Wconversion \
    -Wno-missing-field-initializers -Iinclude -Ilib -I"$build/lib" -idirafter /usr/include \
    -DABX_HELPER_PATH='"agentbox-helper"'
