"""Measures the host time of a call from Python on tensors that stay on the GPU.

    python bench/python_calls.py [--json] [--calls N] [--rounds N]

It needs wgflash and NumPy. The tensors are tiny, so that the host's share shows. For each case it prints the median
over the rounds, in microseconds a call, of:

    call    until the call has returned: what the calling thread pays
    total   until the GPU has ended too, with the submissions that another thread makes
    alone   of one call, followed by a wait for the GPU
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable

import numpy as np
import wgflash
from wgflash import Tensor

Step = Callable[[Tensor], Tensor]  # it gets the last step's result


def tensor(*shape: int) -> Tensor:
    return Tensor(np.random.default_rng(0).normal(size=shape).astype(np.float16))


def cases() -> dict[str, tuple[Step, Tensor]]:
    x, out, weights, bias = tensor(4, 64), tensor(4, 64), tensor(64, 64), tensor(64)
    q, pages, qkv = tensor(1, 1, 4, 64), tensor(4, 16, 2, 64), tensor(1, 16, 3, 4, 64)
    table, lengths = Tensor([[2, 0, 3, 1]]), Tensor([50])
    views = qkv[:, :, 0], qkv[:, :, 1], qkv[:, :, 2]
    k, v, cos, sin = tensor(1, 1, 2, 64), tensor(1, 1, 2, 64), tensor(64, 32), tensor(64, 32)
    k_cache, v_cache, v_pages = tensor(1, 64, 2, 64), tensor(1, 64, 2, 64), tensor(4, 16, 2, 64)
    return {
        "softmax, output given": (lambda _: wgflash.softmax(x, out=out), x),
        "softmax, output made": (lambda _: wgflash.softmax(x), x),
        "softmax, in a chain": (wgflash.softmax, x),
        "matmul with a bias": (lambda _: wgflash.matmul(x, weights, bias, activation="gelu"), x),
        "rms_norm, two outputs": (lambda last: wgflash.rms_norm(last, residual=x, with_sum=True).out, x),
        "attention, strided views": (lambda _: wgflash.attention(*views, mask="causal"), q),
        "flash_attn_func": (lambda _: wgflash.flash_attn_func(*views, causal=True), q),
        "scaled_dot_product_attention": (lambda _: wgflash.scaled_dot_product_attention(pages, pages, pages), q),
        "paged attention, in a chain": (
            lambda last: wgflash.attention(last, pages, pages, page_table=table, kv_lengths=lengths),
            q,
        ),
        "with_kvcache, new k and v": (
            lambda _: wgflash.flash_attn_with_kvcache(q, k_cache, v_cache, k, v, cache_seqlens=lengths),
            q,
        ),
        "with_kvcache, length uploaded": (
            lambda _: wgflash.flash_attn_with_kvcache(q, k_cache, v_cache, k, v, cache_seqlens=50),
            q,
        ),
        "with_kvcache, pages and rotary": (
            lambda _: wgflash.flash_attn_with_kvcache(
                q, pages, v_pages, k, v, cos, sin, cache_seqlens=lengths, block_table=table, causal=True
            ),
            q,
        ),
    }


def time_round(step: Step, last: Tensor, calls: int) -> tuple[float, float]:
    start = time.perf_counter()
    for _ in range(calls):
        last = step(last)
    returned = time.perf_counter()
    last.device.synchronize()
    return (returned - start) / calls * 1e6, (time.perf_counter() - start) / calls * 1e6


def measure(step: Step, first: Tensor, calls: int, rounds: int) -> dict[str, float]:
    time_round(step, first, calls)
    call, total = zip(*(time_round(step, first, calls) for _ in range(rounds)), strict=True)
    alone = [time_round(step, first, 1)[1] for _ in range(rounds)]
    return {"call": statistics.median(call), "total": statistics.median(total), "alone": statistics.median(alone)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--calls", type=int, default=2000, help="in a round")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    results = {name: measure(*case, arguments.calls, arguments.rounds) for name, case in cases().items()}
    device = wgflash.default_device()
    if arguments.json:
        print(json.dumps({"device": device.info, "us": results}))
        return
    print(f"{device.info['name']} on {device.info['runtime']}\n{'':32}{'call':>8}{'total':>8}{'alone':>8}")
    for name, times in results.items():
        print(f"{name:32}" + "".join(f"{us:8.1f}" for us in times.values()))


if __name__ == "__main__":
    main()
