"""Token ids equal those of Hugging Face's `tokenizers`."""

import ctypes
import ctypes.util
import json
import random
import unicodedata

import pytest
from huggingface_hub import hf_hub_download
from tiny_bert import SPECIAL, VOCAB, added_token, reference_ids, tokenizer_json

CORPUS = [
    "The quick brown fox, un-tokenizable as ever, isn't 3.14% (or $5) faster...",
    "Crème brûlée à São Paulo; Ångström, Dvořák, naïve, e\u0301, Việt Nam, Straße, İstanbul, ǅ, ﬁ",
    "ΟΔΥΣΣΕΥΣ Привет, мир! مرحبا بالعالم שָׁלוֹם नमस्ते दुनिया สวัสดีครับ",
    "你好，世界。日本語のテキスト、ｶﾀｶﾅ 한국어 𠀀𪛖 豈",
    "🙂 👩‍👩‍👧 🇫🇷 ❤️ thumbs👍🏽up 1️⃣",
    "nul\0 bell\a esc\x1b[31m del\x7f tab\tfeed\fnext\x85line soft\xadhyphen zero\u200bwidth \ufeff\ufffd\ue000",
    "no\xa0break\u2003em\u2028line\u3000wide",
    "[CLS] a[MASK]b [mask] [SEP][SEP] [UNK [PAD]]",
    "a" * 100 + " " + "b" * 101 + " " + "é" * 100,
    "x\U0001d16d\u0301\U0001d165 x\U0001d16d\u034f\U0001d165 z" + "\u0301" * 500,
    "",
    "  ",
]


@pytest.fixture
def compare(driver):
    def compare(path, texts, limit=1 << 20):
        output = driver("tokenize", path, limit, input="".join(json.dumps(text) + "\n" for text in texts)).stdout
        ours = [[int(id) for id in line.split()] for line in output.splitlines()]
        results = zip(texts, ours, reference_ids(path, texts, limit), strict=True)
        assert [(ascii(text), got, wanted) for text, got, wanted in results if got != wanted][:3] == []

    return compare


@pytest.fixture
def written(tmp_path):
    def written(tokenizer):
        (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer))
        return tmp_path / "tokenizer.json"

    return written


def shuffled(pieces, count):
    choose = random.Random(0)
    return ["".join(choose.choices(pieces, k=choose.randrange(40))) for _ in range(count)]


def spelling_vocab(characters):
    """With each character as a piece, the ids spell out the normalized words, and no difference hides in an [UNK]."""
    return [*SPECIAL, *(prefix + c for c in sorted(characters) if c != "\0" for prefix in ("", "##"))]


@pytest.mark.parametrize("model", ["sentence-transformers/all-MiniLM-L6-v2", "google-bert/bert-base-cased"])
def test_published_tokenizers(compare, model):
    path = hf_hub_download(model, "tokenizer.json")
    compare(path, CORPUS + shuffled([*"".join(CORPUS[:8]), *" ".join(CORPUS).split(" ")], 2000))
    compare(path, CORPUS, limit=9)


@pytest.mark.parametrize(
    "normalizer",
    [
        {},
        {"strip_accents": False},
        {"lowercase": False, "strip_accents": True},
        {"clean_text": False},
        {"handle_chinese_chars": False},
    ],
    ids=str,
)
def test_normalizer_options(compare, written, normalizer):
    text = "".join(CORPUS) + "".join(CORPUS).lower()
    vocab = spelling_vocab(set(text + unicodedata.normalize("NFD", text)))
    compare(written(tokenizer_json(vocab, **normalizer)), CORPUS + shuffled(text, 300))


@pytest.mark.heavy
@pytest.mark.parametrize("lowercase", [True, pytest.param(False, marks=pytest.mark.full)])
def test_every_character_that_utf8proc_knows(compare, written, lowercase):
    unassigned, surrogate, private_use = 0, 28, 29
    category = ctypes.CDLL(ctypes.util.find_library("utf8proc")).utf8proc_category
    known = [chr(c) for c in range(0x110000) if category(c) not in (unassigned, surrogate, private_use)]
    assert len(known) > 140_000
    characters = [*known, "\ue000", "\U0010fffd", "\U0010ffff"]
    compare(written(tokenizer_json(spelling_vocab(characters), lowercase=lowercase)), [f"a{c}b" for c in characters])


def test_added_tokens(compare, written):
    added = {
        "<x>": {},
        "<x>y": {},
        "Café": {"normalized": True},
        "new york": {"normalized": True},
        "dog": {"single_word": True},
        "<s>": {"lstrip": True, "rstrip": True},
    }
    tokenizer = tokenizer_json()
    tokenizer["added_tokens"] += [added_token(len(VOCAB) + i, text, **added[text]) for i, text in enumerate(added)]
    compare(written(tokenizer), shuffled([*added, "CAFE", "New York", "<X>", " ", " ", "y", "é", "_", "1", "."], 1000))


@pytest.mark.parametrize("stage", ["normalizer", "post_processor"])
def test_optional_stages(compare, written, stage):
    compare(written(tokenizer_json() | {stage: None}), CORPUS, limit=20)
