"""Token ids equal those of Hugging Face's `tokenizers`."""

import ctypes
import ctypes.util
import json
import random
import unicodedata

import pytest
from byte_level import ALPHABET, FAMILIES, bpe_json, byte_level, digits, in_turn, learn_merges, spell, split
from huggingface_hub import hf_hub_download
from tiny_bert import SPECIAL, VOCAB, added_token, reference_ids, tokenizer_json
from tokenizers import Tokenizer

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


def known_characters():
    unassigned, surrogate, private_use = 0, 28, 29
    category = ctypes.CDLL(ctypes.util.find_library("utf8proc")).utf8proc_category
    known = [chr(c) for c in range(0x110000) if category(c) not in (unassigned, surrogate, private_use)]
    assert len(known) > 140_000
    return [*known, "\ue000", "\U0010fffd", "\U0010ffff"]


@pytest.mark.heavy
@pytest.mark.parametrize("lowercase", [True, pytest.param(False, marks=pytest.mark.full)])
def test_every_character_that_utf8proc_knows(compare, written, lowercase):
    characters = known_characters()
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


# ---- Byte-level BPE

AWKWARD = [
    *CORPUS,
    "I'm sure they'LL've 'S'ſ 'Re don't  2024-01-31 1234567 ٣٤ ½² Ⅷ x86_64",
    "def f(x):\r\n\treturn {x: [1]}\n\n\n    # done  \n \n\x0b\x1c\u180e \u180e\u180e. ",
    "a<|end|> <|im_start|>b<|im_end|><|im_end|>\n<|endoftext|> <|im_ \uffff<|end|>\uffff\ufffe",
    "A\u030a \u212b q\u0323\u0307 q\u0307\u0323 \u1112\u1161\u11ab \uac00\u11a7 \u0958 \u0344 <\u0338",
]
MIXED = AWKWARD + shuffled([*"".join(AWKWARD[:8] + AWKWARD[-4:]), *" ".join(AWKWARD[-4:]).split(" "), *" " * 40], 1000)


def small_bpe(family):
    return bpe_json(family, learn_merges("".join(AWKWARD[:8] + AWKWARD[-4:]), 500), [" quick", "done"])


@pytest.fixture
def compare_decoding(driver):
    def compare_decoding(path, lists):
        output = driver("tokenize", path, "decode", input="".join(json.dumps(ids) + "\n" for ids in lists)).stdout
        reference = Tokenizer.from_file(str(path)).compile()
        for ids, line in zip(lists, output.splitlines(), strict=True):
            pieces = json.loads(line)
            assert len(pieces) == len(ids) + 1, "a piece is not whole UTF-8"
            assert "".join(pieces) == reference.decode(ids)

    return compare_decoding


@pytest.mark.parametrize("model", ["distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_published_bpe(compare, compare_decoding, model):
    path = hf_hub_download(model, "tokenizer.json")
    compare(path, MIXED)
    compare_decoding(path, [*reference_ids(path, AWKWARD, 1000), list(range(49152))])


@pytest.mark.parametrize("family", FAMILIES)
def test_bpe_families(compare, written, family):
    compare(written(small_bpe(family)), MIXED)


@pytest.mark.heavy
@pytest.mark.full
@pytest.mark.parametrize("family", ["smollm2", "qwen2"])
def test_bpe_on_every_character(compare, written, family):
    """A merge of each byte with what precedes it shows which of them the character joins. Debian 12's PCRE2 and
    Python both have Unicode 14."""
    merges = [(spell(before), byte) for before in "a1! " for byte in ALPHABET]
    known = [chr(c) for c in range(0x110000) if unicodedata.category(chr(c)) not in ("Cn", "Cs", "Co")]
    compare(written(bpe_json(family, merges)), [f"a{c}.1{c}.!{c}. {c}" for c in known])


def test_added_tokens_swallow_spaces(compare, written):
    added = {"<l>": {"lstrip": True}, "<r>": {"rstrip": True}, "é!": {"normalized": True}, "do": {"single_word": True}}
    tokenizer = bpe_json("qwen2")
    size = len(tokenizer["model"]["vocab"])
    tokenizer["added_tokens"] += [added_token(size + i, text, **added[text]) for i, text in enumerate(added)]
    compare(written(tokenizer), shuffled([*added, "e\u0301!", " ", " ", "\n", "\u3000", "x"], 500))


@pytest.mark.parametrize("unknown", [None, "?"])
def test_a_byte_without_a_token(compare, written, unknown):
    tokenizer = bpe_json("gpt2", [("a", "c")])
    tokenizer["model"]["vocab"]["gone"] = tokenizer["model"]["vocab"].pop("b")
    tokenizer["model"]["unk_token"] = unknown
    compare(written(tokenizer), ["abc", "b", "abbc b"])


@pytest.mark.heavy
def test_long_runs_take_no_quadratic_time(compare, written):
    """At this length, quadratic work would run into the driver's time limit."""
    runs = [" ", " \n", "a", "7", "!", "e\u0301", "the quick "]
    texts = [run * (1_000_000 // len(run)) + "x" for run in runs] + ["a" + "\u0301\u0323" * 250_000]
    compare(written(small_bpe("qwen2")), texts, limit=1 << 30)


def test_decoding_gives_whole_characters(compare_decoding, written):
    tokenizer = small_bpe("gpt2")
    vocab = tokenizer["model"]["vocab"]
    tokenizer["added_tokens"].append(added_token(len(vocab), "<a 語>") | {"special": False})
    edges = [vocab[ALPHABET[byte]] for byte in b"\0a\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xe0\xe1\xed\xf0\xf1\xf4\xf5"]
    choose = random.Random(0)
    pools = [[*edges, 0, len(vocab)], range(len(vocab))]
    compare_decoding(written(tokenizer), [choose.choices(pool, k=12) for pool in pools for _ in range(1000)])


@pytest.mark.parametrize(
    ("stage", "change", "sentence"),
    [
        ("model", {"byte_fallback": True}, "model: byte_fallback is set"),
        ("model", {"dropout": 0.1}, "model: dropout is set"),
        ("model", {"end_of_word_suffix": "</w>"}, "model: end_of_word_suffix is set"),
        ("model", {"merges": ["ab"]}, 'a merge is "ab"; it must be two tokens'),
        ("model", {"merges": [["a", "b"]]}, 'a merge is ["a", "b"]; it must be two tokens that are in vocab'),
        ("pre_tokenizer", split("a", behavior="Removed"), 'behavior is "Removed"'),
        ("pre_tokenizer", split("("), "PCRE2 cannot read the pattern: missing closing parenthesis"),
        ("pre_tokenizer", split("a*"), 'the pattern "a*" matches empty text'),
        ("pre_tokenizer", digits(True), "supports BPE only with the pre_tokenizer ByteLevel"),
        ("pre_tokenizer", in_turn(byte_level(), digits(True)), "ByteLevel only as the last"),
        ("pre_tokenizer", in_turn({"type": "Punctuation"}), 'pre_tokenizer has type "Punctuation"'),
        ("pre_tokenizer", in_turn(*[digits(True)] * 9), "at most 8 patterns"),
        ("pre_tokenizer", in_turn(split(r"(a|aa)+\d"), byte_level()), "cannot split this text: match limit exceeded"),
    ],
)
def test_what_bpe_lacks_is_refused_by_name(driver, written, stage, change, sentence):
    tokenizer = bpe_json("gpt2")
    tokenizer[stage] |= change
    result = driver("tokenize", written(tokenizer), 9, input=json.dumps("a" * 99), check=False)
    assert result.returncode == 2
    assert sentence in result.stderr
