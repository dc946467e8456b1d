"""Times PyTorch on CUDA: FlashAttention-2, cuBLAS and transformers. Prints a line of JSON a case."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import peer
import shapes
import torch
import transformers
from numpy.typing import NDArray
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

Work = Callable[[], object]

# As `wgflash bench` does: half a second of sustained work first, and then the median of several batches.
WARM_UP_SECONDS = 0.5
BATCH_SECONDS = 0.02
BATCHES = 15


def warm_up(work: Work) -> float:
    """Returns roughly how long one run takes."""
    work()
    torch.cuda.synchronize()
    start, runs = time.perf_counter(), 0
    while time.perf_counter() - start < WARM_UP_SECONDS:
        for _ in range(10):
            work()
        torch.cuda.synchronize()
        runs += 10
    return (time.perf_counter() - start) / runs


def gpu_microseconds(work: Work) -> float:
    runs = max(1, round(BATCH_SECONDS / warm_up(work)))
    samples = []
    for _ in range(BATCHES):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        for _ in range(runs):
            work()
        end.record()
        end.synchronize()
        samples.append(float(start.elapsed_time(end)) * 1e3 / runs)
    return statistics.median(samples)


def host_microseconds(work: Work) -> float:
    warm_up(work)
    samples = []
    for _ in range(BATCHES):
        start = time.perf_counter()
        work()
        samples.append((time.perf_counter() - start) * 1e6)
    return statistics.median(samples)


def random(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.float16)


def attention(shape: shapes.Attention, queries: int) -> float:
    q = random(shape.batch, queries, shape.heads, shape.head_dim).transpose(1, 2)
    k, v = (random(shape.batch, shape.tokens, shape.kv_heads, shape.head_dim).transpose(1, 2) for _ in "kv")
    grouped = shape.heads != shape.kv_heads
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        return gpu_microseconds(
            lambda: functional.scaled_dot_product_attention(q, k, v, is_causal=shape.causal, enable_gqa=grouped)
        )


def attention_backward(shape: shapes.Attention) -> float:
    """The backward pass alone, again and again from one forward pass."""
    q, k, v, d_out = (random(shape.batch, shape.tokens, shape.heads, shape.head_dim).transpose(1, 2) for _ in range(4))
    inputs = [each.requires_grad_() for each in (q, k, v)]
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        out = functional.scaled_dot_product_attention(q, k, v, is_causal=shape.causal)
    return gpu_microseconds(lambda: torch.autograd.grad(out, inputs, d_out, retain_graph=True))


def matmul() -> float:
    a, b = random(shapes.MATMUL_SIDE, shapes.MATMUL_SIDE), random(shapes.MATMUL_SIDE, shapes.MATMUL_SIDE)
    return gpu_microseconds(lambda: functional.linear(a, b))


def copy() -> float:
    source, target = random(shapes.COPY_BYTES // 2), random(shapes.COPY_BYTES // 2)
    return gpu_microseconds(lambda: target.copy_(source))


def by_rows() -> peer.Timers:
    x, y, gain = random(*shapes.ROWS_SHAPE), random(*shapes.ROWS_SHAPE), random(shapes.ROWS_SHAPE[1])
    return {
        "softmax": partial(gpu_microseconds, lambda: functional.softmax(x, dim=1)),
        "rms_norm": partial(gpu_microseconds, lambda: functional.rms_norm(x, gain.shape, gain, 1e-5)),
        "add": partial(gpu_microseconds, lambda: x + y),
    }


def embed(lengths: list[int]) -> float:
    """From token ids on the host, padded to the longest text, to normalized mean embeddings on the host."""
    config = transformers.BertConfig(**shapes.MINILM)
    model = transformers.BertModel(config, add_pooling_layer=False).half().cuda().eval()
    ids = torch.randint(config.vocab_size, (len(lengths), max(lengths)))
    mask = (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]).long()

    def work() -> torch.Tensor:
        seen = mask.cuda()
        states = model(input_ids=ids.cuda(), attention_mask=seen).last_hidden_state
        sums = (states * seen[..., None]).sum(1, dtype=torch.float32)
        return functional.normalize(sums, dim=1).cpu()

    return host_microseconds(work)


def generate(prefill: bool) -> float:
    """From token ids on the host to each greedy token on the host, through the model's own cache."""
    config = transformers.LlamaConfig(**shapes.SMOLLM2)
    model = transformers.LlamaForCausalLM(config).half().cuda().eval()
    prompt = torch.randint(config.vocab_size, (1, shapes.PREFILL_TOKENS))

    def reply(ids: torch.Tensor, tokens: int) -> None:
        cache = None
        for _ in range(tokens):
            output = model(input_ids=ids.cuda(), past_key_values=cache, use_cache=True, logits_to_keep=1)
            ids, cache = output.logits.argmax(2).cpu(), output.past_key_values

    if prefill:
        return host_microseconds(lambda: reply(prompt, 1))
    reply(prompt[:, :1], 16)  # a whole reply takes seconds, so one is timed, after this warm-up
    start = time.perf_counter()
    reply(prompt[:, :1], shapes.DECODE_TOKENS)
    return (time.perf_counter() - start) * 1e6 / shapes.DECODE_TOKENS


def train_step(sizes: dict[str, int], device: str = "cuda") -> Work:
    """From token ids on the host to the loss on the host: bf16 autocast, SDPA, clipping and fused AdamW."""
    no_dropout = dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), 0.0)
    config = transformers.GPT2Config(  # its default GELU is the same function, in eight kernels
        **sizes, **no_dropout, activation_function="gelu_pytorch_tanh", use_cache=False, attn_implementation="sdpa"
    )
    model = transformers.GPT2LMHeadModel(config).to(device).train()
    groups = [
        {"params": [each for each in model.parameters() if each.ndim == rank], "weight_decay": decay}
        for rank, decay in ((2, 0.01), (1, 0.0))
    ]
    optimizer = torch.optim.AdamW(groups, lr=1e-5, betas=(0.9, 0.99), fused=True)
    text = torch.randint(config.vocab_size, (shapes.TRAIN_BATCH, config.n_positions + 1))

    def work() -> float:
        ids = text.to(device)
        with torch.autocast(device, torch.bfloat16):
            loss = functional.cross_entropy(model(input_ids=ids[:, :-1]).logits.flatten(0, 1), ids[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        return float(loss.item())

    return work


def time_train_step(sizes: dict[str, int]) -> float:
    return host_microseconds(train_step(sizes))


def training() -> peer.Timers:
    """wgflash pads the vocabulary by itself. A user of PyTorch can do so by hand, so that is timed too."""
    return {
        **{name: partial(attention_backward, shape) for name, shape in shapes.ATTENTION_BACKWARD.items()},
        "train_step": partial(time_train_step, shapes.GPT2),
        "train_step_padded": partial(time_train_step, shapes.GPT2 | {"vocab_size": shapes.PADDED_VOCAB}),
    }


def without_gradients(timers: peer.Timers) -> peer.Timers:
    def infer(timer: Callable[[], float]) -> float:
        with torch.inference_mode():
            return timer()

    return {name: partial(infer, timer) for name, timer in timers.items()}


def headline() -> peer.Timers:
    inference: peer.Timers = {
        **{name: partial(attention, shape, shape.tokens) for name, shape in shapes.ATTENTION.items()},
        **{name: partial(attention, *sizes) for name, sizes in shapes.PAGED_ATTENTION.items()},
        "matmul": matmul,
        "copy": copy,
        **by_rows(),
        **{name: partial(embed, lengths) for name, lengths in shapes.TEXT_LENGTHS.items()},
        "generate_prefill": partial(generate, prefill=True),
        "generate_decode": partial(generate, prefill=False),
    }
    return {**without_gradients(inference), **training()}


def sweep() -> peer.Timers:
    return without_gradients({name: partial(attention, shape, shape.tokens) for name, shape in shapes.SWEEP.items()})


def compute(inputs: peer.Arrays) -> NDArray[Any]:
    tensors = {name: torch.tensor(array).cuda() for name, array in inputs.items()}
    if "a" in tensors:
        out = functional.linear(tensors["a"], tensors["b"])
    else:
        with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
            q, k, v = (tensors[name].transpose(1, 2) for name in "qkv")
            out = functional.scaled_dot_product_attention(q, k, v).transpose(1, 2)
    array: NDArray[Any] = out.contiguous().cpu().numpy()
    return array


def versions() -> str:
    return f"PyTorch {torch.__version__} and transformers {transformers.__version__}"


if __name__ == "__main__":
    peer.main(versions, {"headline": headline, "training": training, "sweep": sweep}, compute)
