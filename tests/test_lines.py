"""Text files, as editors and other programs save them."""

import pytest

LINES = ["plain", "", "crème 你好 🙂", " \t\xa0", "  indented", "nul\0inside", "last"]
EXPECTED = [(1, "plain"), (3, "crème 你好 🙂"), (5, "  indented"), (6, "nul\0inside"), (7, "last")]


@pytest.fixture(params=["file", "pipe"])
def run_reader(request, driver, tmp_path):
    def run_reader(data):
        if request.param == "pipe":
            return driver("read_lines", input=data, text=True, check=False)
        (tmp_path / "texts.txt").write_bytes(data)
        return driver("read_lines", tmp_path / "texts.txt", check=False)

    return run_reader


@pytest.fixture
def read(run_reader):
    def read(data):
        result = run_reader(data)
        assert result.returncode == 0, result.stderr
        return [
            (int(number), bytes.fromhex(text).decode()) for number, text in map(str.split, result.stdout.splitlines())
        ]

    return read


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_encodings_and_line_endings(read, encoding, ending):
    for mark, last in [("", ""), ("\ufeff", ending)]:
        assert read((mark + ending.join(LINES) + last).encode(encoding)) == EXPECTED


def test_utf_32(read):
    assert read("\n".join(LINES).encode("utf-32")) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_characters_and_line_endings_that_straddle_reads(read, encoding):
    # Lines of an odd count of units put each of their units at the end of some read.
    count = 70_000
    assert read(("🙂a\r\n" * count).encode(encoding)) == [(i + 1, "🙂a") for i in range(count)]


@pytest.mark.parametrize("data", [b"", b"\xef\xbb\xbf", b"\xff\xfe", b"\n\r\n \n", b"\x1a"])
def test_no_text(read, data):
    assert read(data) == []


def test_short_and_long_lines(read):
    assert read(b"a") == [(1, "a")]
    assert read(b"a\n" + b"b" * 300_000 + b"\nc") == [(1, "a"), (2, "b" * 300_000), (3, "c")]


@pytest.mark.parametrize(
    ("data", "sentence"),
    [
        ("one\n\ncafé\n".encode("cp1252"), "line 3 is not UTF-8 (byte 4 is 0xE9)"),
        ("one\n你".encode()[:-1], "line 2 is not UTF-8"),
        ("one\n\ud83dx".encode("utf-16", "surrogatepass"), "line 2 is not valid UTF-16"),
        ("one\ntwo".encode("utf-16")[:-1], "line 2 is not valid UTF-16"),
        (b"one\n" + b"x" * (17 << 20), "line 2 is longer than the limit of 16 MiB"),
    ],
    ids=["code page", "cut character", "lone surrogate", "odd length", "too long"],
)
def test_a_bad_line_is_refused_by_number(request, run_reader, data, sentence):
    result = run_reader(data)
    assert result.returncode == 2
    assert sentence in result.stderr
    if request.node.callspec.params["run_reader"] == "file":
        assert result.stdout == "", "a file is checked before any line is used"
