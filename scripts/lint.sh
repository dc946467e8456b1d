#!/usr/bin/env bash
# lint.sh [STEP...] runs the named linters, or all, and ends with "N passed, N failed". `make lint` prepares for it.
set -uo pipefail
cd "$(dirname "$0")/.." || exit

python=${WGFLASH_DEPS:-.deps}/venv/bin/python
node_modules=${WGFLASH_DEPS:-.deps}/node/node_modules
build=${WGFLASH_BUILD:-build}
c_folders=(cli examples include js python src tests)

lint_clang_format() {
    find "${c_folders[@]}" -name '*.[ch]' -exec clang-format --dry-run -Werror {} +
}

# tidy BUILD_FOLDER checks the files named on standard input.
tidy() {
    xargs -0 -n 4 -P "$(getconf _NPROCESSORS_ONLN)" clang-tidy --quiet -p "$@" 2>&1 | sed '/ warnings* generated\.$/d'
}

lint_clang_tidy() {
    find "${c_folders[@]}" -name '*.c' ! -name '*_windows.c' ! -path 'js/*' ! -path 'src/driver/web/*' -print0 |
        tidy "$build"
}

lint_clang_tidy_wasm() { find js src/driver/web -name '*.c' -print0 | tidy build/wasm; }

lint_clang_tidy_windows() {
    clang-tidy --quiet src/driver/*_windows.c src/base/clock.c -- --target=x86_64-w64-mingw32 -Iinclude -Isrc 2>&1 |
        sed '/ warnings* generated\.$/d'
}

lint_ruff() { "$python" -m ruff check --quiet; }

lint_ruff_format() { "$python" -m ruff format --quiet --diff; }

# The package is checked as built, with the functions that the build writes.
lint_mypy() {
    find . \( -path './.*' -o -path './build*' -o -path ./tests -o -path ./python/wgflash \) -prune -o -name '*.py' \
        -exec "$python" -m mypy --no-error-summary "$build/python/wgflash" {} +
}

lint_eslint() { NODE_PATH=$node_modules "$node_modules/.bin/eslint" --max-warnings 0; }

lint_tsc() {
    local project
    for project in */tsconfig.json; do
        "$node_modules/.bin/tsc" --project "$project" --noEmit --emitDeclarationOnly false || return
    done
}

lint_shellcheck() { shellcheck -x .ci/run bench/*.sh scripts/*.sh; }

(($# > 0)) || set -- clang_format clang_tidy clang_tidy_windows clang_tidy_wasm ruff ruff_format mypy eslint tsc shellcheck
failed=0
for step in "$@"; do
    if "lint_$step"; then
        echo "$step: passed"
    else
        echo "$step: FAILED"
        failed=$((failed + 1))
    fi
done
echo "lint: $(($# - failed)) passed, $failed failed"
((failed == 0))
