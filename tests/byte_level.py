"""Small byte-level BPE tokenizers, put together as those of the published model families are."""

import functools
import itertools
import json

from tiny_bert import added_token

SPECIAL = ["<|end|>", "<|im_start|>", "<|im_end|>"]
LLAMA3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)

# GPT-2's character for each byte.
VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
HIDDEN = [byte for byte in range(256) if byte not in VISIBLE]
ALPHABET = [chr(byte if byte in VISIBLE else 256 + HIDDEN.index(byte)) for byte in range(256)]


def spell(text):
    return "".join(ALPHABET[byte] for byte in text.encode())


def byte_level(use_regex=True, add_prefix_space=False):
    return {"type": "ByteLevel", "add_prefix_space": add_prefix_space, "trim_offsets": True, "use_regex": use_regex}


def split(pattern, kind="Regex", behavior="Isolated"):
    return {"type": "Split", "pattern": {kind: pattern}, "behavior": behavior, "invert": False}


def in_turn(*steps):
    return {"type": "Sequence", "pretokenizers": list(steps)}


def digits(individual):
    return {"type": "Digits", "individual_digits": individual}


def starting_with(token, id):
    text = {"Sequence": {"id": "A", "type_id": 0}}
    template = {
        "type": "TemplateProcessing",
        "single": [{"SpecialToken": {"id": token, "type_id": 0}}, text],
        "pair": [text, {"Sequence": {"id": "B", "type_id": 1}}],
        "special_tokens": {token: {"id": token, "ids": [id], "tokens": [token]}},
    }
    return {"type": "Sequence", "processors": [byte_level(), template]}


FAMILIES = {
    "gpt2": {"pre_tokenizer": byte_level(), "post_processor": byte_level()},
    "smollm2": {"pre_tokenizer": in_turn(digits(True), byte_level())},
    "llama3": {
        "pre_tokenizer": in_turn(split(LLAMA3_PATTERN), byte_level(False)),
        "post_processor": starting_with(SPECIAL[0], 0),
    },
    "qwen2": {
        "normalizer": {"type": "NFC"},
        "pre_tokenizer": in_turn(split(LLAMA3_PATTERN.replace("{1,3}", "")), byte_level(False)),
    },
    "prefix space": {"pre_tokenizer": byte_level(add_prefix_space=True)},
    "whole numbers": {"pre_tokenizer": in_turn(digits(False), split("e.", "String"), byte_level())},
}


@functools.cache
def learn_merges(text, count):
    """Merges the commonest pair of the whole text, so that merges cross every boundary at which a splitter cuts."""
    symbols, merges = list(spell(text)), []
    while len(merges) < count and len(symbols) > 1:
        counts = {}
        for pair in itertools.pairwise(symbols):
            counts[pair] = counts.get(pair, 0) + 1
        merges.append(min(counts, key=lambda pair: (-counts[pair], len(pair[0] + pair[1]))))
        merged = []
        for symbol in symbols:
            if merged and (merged[-1], symbol) == merges[-1]:
                merged[-1] += symbol
            else:
                merged.append(symbol)
        symbols = merged
    return merges


def bpe_json(family, merges=(), words=()):
    """`words` are tokens that no merge makes, which Llama 3 gives all the same."""
    tokens = dict.fromkeys([*SPECIAL, *ALPHABET, *map("".join, merges), *map(spell, words)])
    model = {
        "type": "BPE",
        "vocab": {token: id for id, token in enumerate(tokens)},
        "merges": [list(pair) if family == "llama3" else " ".join(pair) for pair in merges],
        "ignore_merges": family == "llama3",
    }
    added = [added_token(id, token) | {"special": True} for id, token in enumerate(SPECIAL)]
    whole = {"version": "1.0", "added_tokens": added, "normalizer": None, "post_processor": None}
    return json.loads(json.dumps(whole | {"decoder": byte_level(), "model": model} | FAMILIES[family]))
