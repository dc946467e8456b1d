#!/usr/bin/env bash
# Installs what is missing, and says nothing if nothing is. Each level includes the ones before it:
#
#   build   a compiler, CMake, the program's libraries, webgpu.h (and wgpu-native, which comes with it)
#   run     Dawn and a Vulkan driver; the default
#   test    the Python and npm packages of the tests
#   lint    the linters
#
# The level `oracle` is `test`, and PyTorch, transformers and Ray for `make test-all`; `windows` is `build`, and MinGW.
#
# Downloads go to $WGFLASH_DEPS, by default .deps/. A part counts as installed once a copy of its file from pins/ lies
# in installed/, which is written last: so an interrupted part, or one whose pin has changed, is done again.
# WGFLASH_LAVAPIPE=1 fetches the software driver even beside a GPU.
set -euo pipefail

scripts=$(cd "$(dirname "$0")" && pwd)
deps=${WGFLASH_DEPS:-$(dirname "$scripts")/.deps}
[[ $deps == /* ]] || deps=$PWD/$deps
runtimes=$deps/runtimes
staging=$deps/staging
if [[ $(uname -s) == Darwin ]]; then suffix=dylib; else suffix=so; fi

say() { echo "setup: $*" >&2; }
die() { say "$@" && exit 1; }

# Runs a command, and shows its output only if it fails.
logged() {
    local output
    output=$("$@" 2>&1) || { echo "$output" >&2 && return 1; }
}

# shellcheck source=scripts/packages.sh
source "$scripts/packages.sh"

pins_of() {
    if [[ $1 == node ]]; then echo "$scripts/pins/node/package-lock.json"; else echo "$scripts/pins/$1.txt"; fi
}

# is_installed PART FILE...
is_installed() {
    cmp -s "$(pins_of "$1")" "$deps/installed/$1.txt" && ls "${@:2}" >/dev/null 2>&1
}

begin_part() {
    rm -rf "$deps/installed/$1.txt" "$staging"
    mkdir -p "$staging" "$runtimes" "$deps/include" "$deps/installed"
    trap 'rm -rf "$staging"' EXIT
}

end_part() {
    cp "$(pins_of "$1")" "$deps/installed/$1.txt"
}

# Unpacks a pinned wheel into the staging folder. pip picks this platform's file and checks its hash. None of the
# wheel's Python is used, so the version of Python does not matter.
unpack_wheel() {
    need_to_download
    install_missing
    say "fetching $2"
    logged python3 -m pip download --no-deps --only-binary :all: --ignore-requires-python --require-hashes \
        -r "$scripts/pins/$1.txt" -d "$staging" || die "could not fetch $2"
    python3 -m zipfile -e "$staging"/*.whl "$staging"
}

set_up_wgpu() {
    is_installed wgpu "$deps/include/webgpu.h" "$runtimes/libwgpu_native.$suffix" && return
    begin_part wgpu
    unpack_wheel wgpu "webgpu.h and wgpu-native"
    mv "$staging/wgpu/resources/webgpu.h" "$deps/include/"
    mv "$staging/wgpu/resources/libwgpu_native-release.$suffix" "$runtimes/libwgpu_native.$suffix"
    end_part wgpu
}

set_up_dawn() {
    is_installed dawn "$runtimes/libwebgpu_dawn.$suffix" && return
    case $(uname -sm) in
    "Linux x86_64" | "Linux aarch64" | "Darwin arm64") ;;
    *) say "no Dawn is pinned for $(uname -sm), so wgpu-native will run, without the matrix units" && return ;;
    esac
    begin_part dawn
    unpack_wheel dawn "Dawn (about 50 MB)"
    mv "$staging/litert_lm/liblitert-lm.$suffix" "$runtimes/libwebgpu_dawn.$suffix"
    end_part dawn
}

# Keeps only the driver and the libraries that it loads, by relative paths, so that the runtimes' folder can be copied.
set_up_lavapipe() {
    is_installed lavapipe "$runtimes/lavapipe_icd.json" "$runtimes/lavapipe/lib/libvulkan_lvp.so" && return
    command -v micromamba >/dev/null || return 1
    begin_part lavapipe
    say "fetching lavapipe, a software Vulkan driver"
    local prefix=$staging/lavapipe kept=$runtimes/lavapipe/lib library
    if ! logged micromamba create -y -p "$prefix" --override-channels -c conda-forge -f "$scripts/pins/lavapipe.txt"; then
        say "could not fetch lavapipe; the system's own will do, on wgpu-native alone"
        return 1
    fi
    # `set -e` does not hold in a function whose status is tested.
    rm -rf "$runtimes/lavapipe" && mkdir -p "$kept" || exit
    for library in libvulkan_lvp.so $(ldd "$prefix/lib/libvulkan_lvp.so" | awk '$2 == "=>" { print $1 }'); do
        [[ ! -e $prefix/lib/$library ]] || cp -L "$prefix/lib/$library" "$kept/" || exit
    done
    sed 's|"library_path": *"[^"]*"|"library_path": "./lavapipe/lib/libvulkan_lvp.so"|' \
        "$prefix"/share/vulkan/icd.d/lvp_icd*.json >"$staging/icd.json" || exit
    mv "$staging/icd.json" "$runtimes/lavapipe_icd.json" || exit
    end_part lavapipe
}

# has_vulkan_driver PATTERN: whether the Vulkan loader knows a driver whose manifest's name matches.
has_vulkan_driver() {
    local folders folder
    IFS=: read -ra folders <<<"${XDG_CONFIG_DIRS:-/etc/xdg}:/etc:${XDG_DATA_DIRS:-/usr/local/share:/usr/share}"
    for folder in "${folders[@]}"; do
        if compgen -G "$folder/vulkan/icd.d/$1.json" >/dev/null; then return; fi
    done
    return 1
}

set_up_vulkan_driver() {
    [[ $(uname -s) == Linux ]] || return 0
    if [[ ${WGFLASH_LAVAPIPE:-} != 1 ]]; then
        if [[ -n ${VK_DRIVER_FILES:-}${VK_ICD_FILENAMES:-} ]]; then
            return # the user has chosen one
        elif [[ -e /dev/nvidiactl ]]; then
            has_vulkan_driver 'nvidia*' && return
            say "the NVIDIA GPU has no Vulkan driver (a container needs NVIDIA_DRIVER_CAPABILITIES=all)"
        elif compgen -G '/dev/dri/renderD*' >/dev/null; then
            need "your GPU's Vulkan driver" mesa-vulkan-drivers has_vulkan_driver '*'
            return
        fi
    fi
    set_up_lavapipe || need "Mesa's Vulkan drivers" mesa-vulkan-drivers has_vulkan_driver 'lvp*'
}

# make_venv FOLDER PINS
make_venv() {
    [[ ! -L $1 ]] || rm "$1" # or else the environment that it points to would be emptied
    logged python3 -m venv --clear "$1" || die "could not make a virtual environment"
    logged "$1/bin/python" -m pip install -r "$2" || die "could not install them"
}

set_up_python() {
    is_installed python "$deps/venv/bin/python" && return
    python3 -c "import sys; sys.exit(sys.version_info < (3, 11))" || die "the tests need Python 3.11 or later"
    begin_part python
    say "installing the tests' Python packages"
    make_venv "$deps/venv" "$scripts/pins/python.txt"
    end_part python
}

# For a system whose own Node.js is absent or too old, as Debian 12's is. The Makefile has this one on its PATH.
set_up_nodejs() {
    command -v micromamba >/dev/null || die "the tests need Node.js 20.16 or later, but the node on your PATH is older"
    say "fetching Node.js"
    rm -rf "$deps/nodejs"
    logged micromamba create -y -p "$deps/nodejs" --override-channels -c conda-forge nodejs=22 ||
        die "could not fetch Node.js: install version 20.16 or later"
}

# npm checks each package's hash. None of them needs its install script.
set_up_node() {
    PATH=$deps/nodejs/bin:$PATH
    { has_node && command -v npm; } >/dev/null 2>&1 || set_up_nodejs
    is_installed node "$deps/node/node_modules/webgpu" && return
    begin_part node
    say "installing the tests' npm packages"
    mkdir -p "$deps/node"
    cp "$scripts"/pins/node/package*.json "$deps/node/"
    (cd "$deps/node" && logged npm ci --ignore-scripts --no-audit --no-fund) || die "could not install them"
    end_part node
}

set_up_ray() {
    is_installed ray "$deps/ray/bin/python" && return
    begin_part ray
    say "installing Ray"
    make_venv "$deps/ray" "$scripts/pins/ray.txt"
    end_part ray
}

# It has an environment of its own, since transformers needs other versions of what the tests pin.
set_up_oracle() {
    local prefix=$deps/oracle pins=$scripts/pins/oracle.txt
    is_installed oracle "$prefix/bin/python" && return
    begin_part oracle
    rm -rf "$prefix"
    say "installing PyTorch and transformers (about 2 GB)"
    if ! command -v micromamba >/dev/null ||
        ! logged micromamba create -y -p "$prefix" --override-channels -c conda-forge -f "$pins"; then
        say "using pip, as micromamba is absent or failed; on Linux its PyTorch brings several GB of CUDA libraries"
        sed 's/^pytorch-cpu/torch/' "$pins" >"$staging/oracle.txt"
        make_venv "$prefix" "$staging/oracle.txt"
    fi
    end_part oracle
}

case ${1:-run} in
build | windows) level=0 ;;
run) level=1 ;;
test | oracle) level=2 ;;
lint) level=3 ;;
*) say "usage: setup.sh [build|run|test|lint|oracle|windows]" && exit 2 ;;
esac

need_to_build
if [[ ${1:-} == windows ]]; then need_for_windows; fi
if ((level >= 1)); then need_to_run; fi
if ((level >= 2)); then need_to_test; fi
if ((level >= 3)); then need_to_lint; fi
install_missing

set_up_wgpu
if ((level >= 1)); then
    set_up_dawn
    set_up_vulkan_driver
    install_missing
fi
if ((level >= 2)); then
    set_up_python
    set_up_node
fi
if [[ ${1:-} == oracle ]]; then
    set_up_oracle
    set_up_ray
fi
