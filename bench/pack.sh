#!/usr/bin/env bash
# Packs what a GPU machine with no network needs for the comparison and the checks, which `FOLDER/run.sh` runs there.
#
#   pack.sh [--program FILE] [--cache DIR] [FOLDER]
#
# FOLDER is build/pack, and the program build/wgflash. The cache, $WGFLASH_DEPS/pack, keeps the plug-in's wheel and
# Dawn as xz, which takes minutes to make: any .xz file there that holds this Dawn is used.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
deps=${WGFLASH_DEPS:-$root/.deps}
program=$root/build/wgflash cache=$deps/pack folder=$root/build/pack
dawn=$deps/runtimes/libwebgpu_dawn.so
most_mib=64

# What an image for CUDA lacks, each with its Debian package. NVIDIA's Vulkan driver loads the last two.
libraries=(libjansson.so.4:libjansson4 libutf8proc.so.2:libutf8proc2 libvulkan.so.1:libvulkan1
    libEGL.so.1:libegl1 libGLdispatch.so.0:libglvnd0)

say() { echo "pack: $*" >&2; }
die() { say "$@" && exit 1; }
usage() { say "usage: pack.sh [--program FILE] [--cache DIR] [FOLDER]" && exit 2; }

# pack_library NAME PACKAGE: the installed one, or else the package's.
pack_library() {
    local path
    path=$(PATH=$PATH:/sbin ldconfig -p | awk -v name="$1" '$1 == name && /x86-64/ && !seen++ { print $NF }')
    if [[ -z $path ]]; then
        (cd "$staging" && apt-get download "$2" && dpkg -x "$2"_*.deb "$2") >&2 ||
            die "could not fetch Debian's $2: run apt-get update, or install $1"
        path=$(find "$staging/$2" -name "$1")
    fi
    cp -L "$path" "$pack/lib/$1"
}

pack_dawn() {
    local file
    for file in "$cache"/*.xz; do
        if xz -dc "$file" 2>/dev/null | cmp -s - "$dawn"; then
            cp "$file" "$pack/libwebgpu_dawn.so.xz"
            return
        fi
    done
    say "compressing Dawn, which takes minutes"
    xz -T0 -c "$dawn" >"$pack/libwebgpu_dawn.so.xz"
    cp "$pack/libwebgpu_dawn.so.xz" "$cache/"
}

pack_plugin() {
    local download=(python3 -m pip download --quiet --no-deps --only-binary :all: --require-hashes
        -r "$root/scripts/pins/onnxruntime_webgpu.txt" -d "$pack")
    "${download[@]}" --no-index --find-links "$cache" 2>/dev/null && return
    "${download[@]}" || die "could not fetch ONNX Runtime's WebGPU plug-in"
    cp "$pack"/*.whl "$cache/"
}

while (($# > 0)); do
    case $1 in
    --program) (($# > 1)) || usage; program=$2; shift ;;
    --cache) (($# > 1)) || usage; cache=$2; shift ;;
    -*) usage ;;
    *) folder=${1%/} ;;
    esac
    shift
done

[[ $(uname -sm) == "Linux x86_64" ]] || die "only Linux x86-64 can be packed"
[[ -f $program ]] || die "there is no $program: run make"
[[ -f $dawn ]] || die "there is no $dawn: run make setup"
[[ ! -e $folder || -f $folder/libwebgpu_dawn.so.xz || -z $(ls -A "$folder") ]] ||
    die "$folder holds something other than a pack"

staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
pack=$staging/pack
mkdir -p "$pack/lib" "$pack/bench" "$cache" "$(dirname "$folder")"

strip -o "$pack/wgflash" "$program"
for library in "${libraries[@]}"; do pack_library "${library%:*}" "${library#*:}"; done
pack_dawn
pack_plugin
cp "$root"/bench/*.py "$pack/bench/"
cp "$root/bench/run.sh" "$pack/"
git -C "$root" describe --always --dirty --exclude '*' >"$pack/bench/commit" || echo unknown >"$pack/bench/commit"

mib=$(du -sm --apparent-size "$pack" | cut -f1)
((mib < most_mib)) || die "the pack would take $mib MiB, and must be under $most_mib"
rm -rf "$folder"
mv "$pack" "$folder"
say "$folder takes $mib MiB; on the GPU machine: bash $folder/run.sh --output results.json"
