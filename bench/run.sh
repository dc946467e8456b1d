#!/usr/bin/env bash
# Runs the comparison, or the checks, from a folder that pack.sh made, with no network. The options are those of
# compare.py, or of checks.py:
#
#   bash FOLDER/run.sh --output results.json [--parts PART,...]
#   bash FOLDER/run.sh checks --output checks.json
#
# The machine needs xz, PCRE2, libcrypto and python3; for the comparison, also PyTorch for CUDA, transformers, onnx and
# onnxruntime.
set -euo pipefail

pack=$(cd "$(dirname "$0")" && pwd)
[[ -f $pack/libwebgpu_dawn.so.xz ]] || { echo "run: run this from the folder that bench/pack.sh makes" >&2 && exit 2; }

if [[ ${1:-} == checks ]]; then
    script=checks.py
    shift
else
    script=compare.py
    # On a fresh machine, reading PyTorch from disk is slow. That can go on while wgflash is timed, by the GPU's clock.
    python3 -c 'import onnx, onnxruntime, torch; from transformers import BertModel, GPT2Model, LlamaModel' &>/dev/null &
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/wgflash-runtimes"
xz -T0 -dc "$pack/libwebgpu_dawn.so.xz" >"$work/wgflash-runtimes/libwebgpu_dawn.so"
install -m 755 "$pack/wgflash" "$work/"
python3 -m zipfile -e "$pack"/*.whl "$work/site"

# A container has NVIDIA's driver mounted where the loader does not look.
if [[ -z ${VK_DRIVER_FILES:-} ]]; then
    for place in /usr/local/nvidia /etc/vulkan /usr/share/vulkan /usr/local/share/vulkan /run/nvidia /opt/nvidia; do
        driver=$(find -L "$place" -name 'nvidia_icd*.json' -print -quit 2>/dev/null || true)
        if [[ -n $driver ]]; then export VK_DRIVER_FILES=$driver && break; fi
    done
fi

export LD_LIBRARY_PATH=$pack/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} PYTHONPATH=$work/site${PYTHONPATH:+:$PYTHONPATH}
export HF_HUB_OFFLINE=1
python3 "$pack/bench/$script" --program "$work/wgflash" "$@"
