"""The loss of a training step in float64, dropout included."""

import numpy as np
from tiny_decoder import gpt_states, log_softmax

NO_LABEL = -100
LOW = np.uint64(0xFFFFFFFF)


def random_bytes(seed, offset, planes, rows, columns):
    """Dropout's, from Philox-4x32 with 7 rounds."""
    plane, i, j = np.indices((planes, rows, columns), np.uint64)
    place = offset + 64 * plane + 32 * (i // 8 % 2) + j % 32
    c = [place & LOW, place >> 32, i // 32, j // 32]
    for turn in range(7):
        k0, k1 = (seed + turn * 0x9E3779B9) % 2**32, ((seed >> 32) + turn * 0xBB67AE85) % 2**32
        first, second = 0xD2511F53 * c[0], 0xCD9E8D57 * c[2]
        c = [second >> 32 ^ c[1] ^ k0, second & LOW, first >> 32 ^ c[3] ^ k1, first & LOW]
    byte = 8 * (i // 16 % 2) + i % 8
    return np.choose((byte // 4).astype(int), c) >> 8 * (byte % 4) & 255


def dropout_factors(config, step):
    """For each sequence, as gpt_states takes them. The offsets are those of docs/trainer.md."""
    batch, tokens, heads, chance = (config[name] for name in ("batch", "context_length", "heads", "dropout"))

    def factors(branch, within, *shape):
        offset = (step << 32) + 64 * (1 + batch * heads) * branch + within
        return (random_bytes(config.get("seed", 0), offset, *shape) <= int(255 * (1 - chance))) / (1 - chance)

    def of_stream(branch):
        return factors(branch, 0, 1, batch * tokens, config["width"]).reshape(batch, tokens, -1)

    gpt2 = config.get("architecture") == 2
    named = {"embeddings": of_stream(2 * config["layers"])} if gpt2 else {}
    for i in range(config["layers"]):
        named |= {f"h.{i}.attn": of_stream(2 * i), f"h.{i}.mlp": of_stream(2 * i + 1)}
        if gpt2:
            named[f"h.{i}.weights"] = factors(2 * i, 64, batch * heads, tokens, tokens).reshape(
                batch, heads, -1, tokens
            )
    return [{name: values[sequence] for name, values in named.items()} for sequence in range(batch)]


def loss_of(settings, weights, batch, smoothing=0, dropouts=None):
    """`batch` has flat "ids" and "labels"."""

    def get(name):
        return np.float64(weights.get(f"transformer.{name}", 0))

    words = get("wte.weight")
    sequences = np.reshape(batch["ids"], (-1, settings["n_positions"]))
    states = [gpt_states(settings, get, words[ids], dropouts and dropouts[i]) for i, ids in enumerate(sequences)]
    labels = np.array(batch["labels"])
    rows = log_softmax(np.concatenate(states) @ words.T)[labels != NO_LABEL]
    own = rows[np.arange(len(rows)), labels[labels != NO_LABEL]]
    return -np.mean((1 - smoothing) * own + smoothing * rows.mean(1))
