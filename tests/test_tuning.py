"""Tuned rows: which one a problem follows, and the user's file. The rows here are made up."""

import fcntl
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from devices import F32
from test_planner import PROBLEMS, attention, matmul

H100 = "nvidia-hopper"
SETUP = "f16,subgroups,matrix,unchecked"
HEADER = "wgflash tuning 1\n"
OUR_CARD = "vendor_id=0x10de device_id=0x2300"
E4M3FN, PER_BLOCK, Q4_0 = 13, 3, 1


def section(*rows, match=OUR_CARD, name="card"):
    return f"device {name}\nmatch {match}\n" + "".join(f"row {row}\n" for row in rows)


def matmul_row(m, n, k, choice="tiled threads_m=4", setup=SETUP):
    return f"{setup} matmul f16,nn batch=1,m={m},n={n},k={k} {choice}"


def decoding(keys, batch=1):
    return attention(128, queries=1, keys=keys, batch=batch, heads=32, kv_heads=8)


DECODE_ROW = f"{SETUP} attention f16,d128,decode,group4 heads=32,queries=1,keys=4096 decode threads=64,splits=16"


@pytest.fixture(scope="module")
def explain(plan):
    """The explanation of each problem on an H100 with these rows."""

    def explain(problems, *rows, text=None, **settings):
        answers = plan(problems, H100, tuning=text or HEADER + section(*rows), **settings)
        assert [answer.get("error") for answer in answers] == [None] * len(problems)
        return [answer["explanation"] for answer in answers]

    return explain


# ---- Choosing


def test_a_row_serves_its_bucket_and_nearby_shapes_alone(explain):
    shapes = [(1024, 1024, 1024), (1000, 904, 1024), (1536, 1024, 2048), (128, 8192, 1024), (4096, 4096, 1024)]
    exact, same, near, *far = explain([matmul(*shape) for shape in shapes], matmul_row(1024, 1024, 1024))
    assert exact == same and "tiled threads_m=4," in exact
    assert "tuned by the row for batch=1,m=1024,n=1024,k=1024 in your tuning" in exact
    assert "tiled threads_m=4," in near and "tuned by the nearby row" in near
    assert all(text.startswith("matmul: matrix") and "untuned: no row is near" in text for text in far)


def test_a_projections_row_follows_its_tokens_and_not_its_cache(explain):
    sizes = {"dtype": 2, "kv_heads": 3, "heads": 9, "head_dim": 64, "width": 576, "with_kv_lengths": 1, "batch": 1}
    problems = [
        {"op": "project_kv", "desc": {**sizes, "tokens": tokens, "keys": keys}}
        for tokens, keys in [(1, 64), (1, 32768), (8, 32768)]
    ]
    row = "f16,subgroups,unchecked project_kv f16,rows1,runs2 columns=1024,width=640 rows rows=1,threads=64,team=32"
    assert ["tuned by the row" in text for text in explain(problems, row)] == [True, True, False]


def test_shapes_that_fill_any_gpu_share_a_row(explain):
    (text,) = explain([matmul(16384, 32768, 8192)], matmul_row(4096, 4096, 4096))
    assert "tuned by the nearby row" in text


def test_the_nearest_row_wins_and_then_the_latest(explain):
    rows = [matmul_row(m, 1024, 1024, f"tiled depth={depth}") for m, depth in [(512, 8), (1024, 16), (512, 32)]]
    small, large = explain([matmul(640, 1024, 1024), matmul(896, 1024, 1024)], *rows)
    assert "depth=32" in small and "depth=16" in large


def test_the_closest_match_wins_over_the_nearest_shape(explain):
    vendor = section(matmul_row(1024, 1024, 1024, "tiled depth=8"), match="vendor_id=0x10de")
    device = section(matmul_row(768, 1024, 1024, "tiled depth=32"))
    other = section(matmul_row(1024, 1024, 1024, "rows"), match="vendor_id=0x10de device_id=0x2684")
    for text, depth in [(device + vendor + other, 32), (vendor + other, 8)]:
        assert f"depth={depth}" in explain([matmul(1024, 1024, 1024)], text=HEADER + text)[0]


@pytest.mark.parametrize(
    ("problem", "settings"),
    [
        (matmul(16, 1024, 1024, dtype=F32), {}),
        (matmul(16, 1024, 1024, transpose_b=1), {}),
        (matmul(16, 1024, 1023), {}),
        (matmul(8, 1024, 1024), {}),
        (matmul(16, 1024, 1024), {"checks": 1}),
        (matmul(16, 1024, 1024), {"without": 4}),
        (matmul(16, 1024, 1024), {"default_limits": 1}),
        (attention(128, queries=5, keys=4096, batch=1, heads=32, kv_heads=8), {}),
    ],
)
def test_a_row_stays_with_its_kind_of_problem_and_its_setup(explain, problem, settings):
    (text,) = explain([problem], matmul_row(16, 1024, 1024), DECODE_ROW, **settings)
    assert "untuned: there is no row like" in text


def test_a_nearby_row_keeps_its_number_of_workgroups(explain):
    texts = explain([decoding(4096), decoding(4096, batch=2), decoding(1024), decoding(16384)], DECODE_ROW)
    assert [text.split("\n")[0].rpartition("splits=")[2] for text in texts] == ["16", "8", "8", "16"]
    assert all("threads=64" in text for text in texts)


def test_a_growing_sequence_keeps_its_shaders_within_a_rows_reach(plan):
    row = DECODE_ROW.replace("splits=16", "splits=2")
    answers = plan([decoding(keys) for keys in range(1024, 16385, 512)], H100, tuning=HEADER + section(row))
    assert len({tuple(dispatch["wgsl"] for dispatch in answer["dispatches"]) for answer in answers}) == 1


def test_knobs_that_a_row_leaves_out_are_the_planners(explain):
    problem = matmul(32, 1024, 8192)
    (tuned,), (forced,) = explain([problem], matmul_row(32, 1024, 8192, "tiled")), explain([problem], variant="tiled")
    assert tuned.split("\n")[0] == forced.split("\n")[0]


def test_a_refused_row_gives_way_to_the_next_and_then_to_the_defaults(explain):
    refused = matmul_row(1024, 1024, 1024, "matrix tile_m=256,tile_n=256,depth=128")
    (text,) = explain([matmul(1024, 1024, 1024)], refused, matmul_row(768, 1024, 1024))
    assert "do not fit in workgroup memory" in text and "tuned by the nearby row" in text
    (text,) = explain([matmul(1024, 1024, 1024)], refused)
    assert text.startswith("matmul: matrix") and "untuned: no row suits" in text


def test_only_a_row_of_the_very_shape_overrules_advice_on_speed(explain):
    exact, near = explain([matmul(16, 4096, 4096), matmul(32, 4096, 4096)], matmul_row(16, 4096, 4096, "rows"))
    assert exact.startswith("matmul: rows") and near.startswith("matmul: matrix")


@pytest.mark.parametrize(
    "scales", [{"k_scaling": PER_BLOCK, "kv_scale_tokens": 16}, {"k_format": Q4_0}, {"v_format": Q4_0}]
)
def test_no_row_overrules_a_guard_on_the_range(explain, scales):
    problem = attention(dtype=E4M3FN, **scales)
    key = explain([problem])[0].rpartition("like ")[2].strip()
    (text,) = explain([problem], f"{key} matrix")
    assert text.startswith("attention: tiled") and "in your tuning: scaled values may lie beyond" in text


def test_a_row_whose_scratch_cannot_be_bound_gives_way(explain):
    problem = {"op": "rms_norm_backward", "desc": {"dtype": F32, "rows": 4, "columns": 2**18, "with_d_gain": 1}}
    key = explain([problem], default_limits=1)[0].rpartition("like ")[2].strip()
    (text,) = explain([problem], f"{key} teams threads=256,team=1,neighbours=1,turns=1", default_limits=1)
    assert "do not fit in a binding" in text and "untuned: no row suits" in text


@pytest.mark.parametrize("name", ["café", "a " * 20, "a" * 2000])
def test_a_device_with_any_name_keeps_its_rows_to_itself(explain, name):
    theirs = section(matmul_row(64, 64, 64), match="vendor_id=0x1002", name=name)
    assert "untuned" in explain([matmul(64, 64, 64)], text=HEADER + section() + theirs)[0]


def test_a_forced_choice_comes_before_rows(explain):
    (text,) = explain([matmul(64, 64, 64)], matmul_row(64, 64, 64), variant="matrix")
    assert text.startswith("matmul: matrix") and "tuned" not in text


@pytest.mark.heavy
def test_every_problem_has_a_key_that_finds_its_row(plan):
    defaults = [answer["explanation"] for answer in plan(PROBLEMS, H100, tuning="")]
    choices = [text.split("\n")[0].partition(": ")[2] for text in defaults]
    keys = [text.rpartition("like ")[2].strip() for text in defaults]
    rows = [f"{key} {choice}" for key, choice in zip(keys, choices, strict=True)]
    tuned = plan(
        [{**problem, "tuning": HEADER + section(row)} for problem, row in zip(PROBLEMS, rows, strict=True)], H100
    )
    for answer, choice in zip(tuned, choices, strict=True):
        assert f"{choice}\ntuned by the row" in answer["explanation"]


def test_a_file_of_format_1_still_opens(explain):
    scale = {"op": "scale", "desc": {"dtype": F32, "rows": 64, "columns": 1024}}
    problems = [matmul(4096, 4096, 4096, transpose_b=1), attention(mask=1), scale]
    for text in explain(problems, text=(Path(__file__).parent / "tuning" / "format_1.txt").read_text()):
        assert "tuned by the row" in text


def test_the_c_api(driver):
    assert driver("tuning", "api").returncode == 0


# ---- Reading the user's file


@pytest.fixture(scope="module")
def live_text(wgflash):
    """A row for this device and the case `one_tile`, whose shader other tests compile too."""
    report = wgflash("check", "matmul", "--filter", "one_tile", "--explain", "--json", "--tuning", "none")
    explanation = json.loads(report.stdout)["cases"][0]["explanation"]
    choice, key = explanation.split("\n")[0].removeprefix("matmul: "), explanation.rpartition("like ")[2].strip()
    return wgflash("info", "--as-profile").stdout + f"row {key} {choice}\n"


def check_one_tile(wgflash, cache, *options, **env):
    arguments = ["check", "matmul", "--filter", "one_tile", "--explain", *options]
    result = wgflash(*arguments, env={"WGFLASH_CACHE": cache, **env})
    assert "1 passed" in result.stdout
    warnings = [line for line in result.stderr.splitlines() if line.startswith("wgflash: warning")]
    return "in your tuning" in result.stdout, warnings


def test_every_command_follows_the_file_in_the_cache_unless_told_otherwise(wgflash, tmp_path, live_text):
    (tmp_path / "tuning.txt").write_text(live_text)
    assert check_one_tile(wgflash, tmp_path) == (True, [])
    assert check_one_tile(wgflash, tmp_path, "--tuning", "shipped") == (False, [])
    assert check_one_tile(wgflash, tmp_path, WGFLASH_TUNING="none") == (False, [])
    assert check_one_tile(wgflash, tmp_path / "empty", "--tuning", tmp_path / "tuning.txt") == (True, [])


def test_a_bad_file_in_the_cache_costs_a_warning(wgflash, tmp_path):
    (tmp_path / "tuning.txt").write_bytes(bytes(range(256)))
    is_tuned, (warning,) = check_one_tile(wgflash, tmp_path)
    assert not is_tuned and str(tmp_path / "tuning.txt") in warning


ONE_TILE = HEADER + section(matmul_row(16, 16, 16))


def plan_one_tile(wgflash, path):
    result = wgflash("check", "matmul", "--filter", "one_tile", "--explain", "--profile", H100, "--tuning", path)
    assert "1 planned" in result.stdout
    return "in your tuning" in result.stdout, result.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_works(wgflash, tmp_path, encoding):
    text = "# café\n" + ONE_TILE.replace(" tiled", "\ttiled")
    (tmp_path / "t.txt").write_bytes(text.replace("\n", " \r\n").rstrip().encode(encoding))
    assert plan_one_tile(wgflash, tmp_path / "t.txt") == (True, "")


BAD_FILES = {
    "unrelated": ("Dear diary\n", False, "does not open with"),
    "newer": (ONE_TILE.replace("tuning 1", "tuning 2"), False, "version 2"),
    "huge": (ONE_TILE + "#" * 2**22, False, "larger than the limit"),
    "foreign": (ONE_TILE.replace("0x10de", "0x1002"), False, "all for other devices"),
    "stale knob": (ONE_TILE + f"row {matmul_row(9, 9, 9, 'tiled weft=2')}\n", True, "line 5 is left out: matmul"),
    "stale operator": (ONE_TILE + f"row {SETUP} fft a n=1 plain\n", True, 'no operator "fft"'),
    "cut short": (ONE_TILE + "row f16,subgr", True, "a row needs"),
    "bad sizes": (ONE_TILE + f"row {matmul_row('9' * 30, 9, 9)}\n", True, "are not sizes"),
    "noise": (ONE_TILE + "\0\0\0\n" + "x" * 5000, True, "line 5, the first of 2, is left out"),
    "bad match": (ONE_TILE.replace("0x2300", "0x2300-"), False, "line 3"),
    "no device": (ONE_TILE.replace("device card\n", ""), False, "belongs to no device"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_costs_one_warning_and_its_sound_rows_serve(wgflash, tmp_path, name):
    text, is_tuned, words = BAD_FILES[name]
    (tmp_path / "t.txt").write_text(text)
    was_tuned, warning = plan_one_tile(wgflash, tmp_path / "t.txt")
    assert was_tuned == is_tuned and words in warning and warning.count("\n") == 1


def test_shipped_rows_come_after_the_users_and_can_be_left_out(wgflash, tmp_path):
    inputs = {name: {"dtype": "float32", "shape": [512, 512], "dist": "normal"} for name in "ab"}
    case = {"name": "square", "attrs": {"transpose_b": 1}, "inputs": inputs}
    (tmp_path / "bench.json").write_text(json.dumps({"cases": [case]}))
    row = f"{SETUP} matmul f32,nt batch=1,m=640,n=512,k=512 tiled"
    (tmp_path / "t.txt").write_text(HEADER + section(row, match="any"))
    for tuning, words in [("shipped", "in lavapipe"), ("none", "untuned"), (tmp_path / "t.txt", "in your tuning")]:
        options = ["--op", "matmul", "--profile", "lavapipe", "--explain", "--tuning", tuning]
        assert words in wgflash("bench", tmp_path / "bench.json", *options).stdout


def test_a_file_that_was_named_and_is_absent_costs_a_warning(wgflash, tmp_path):
    assert "cannot be read" in plan_one_tile(wgflash, tmp_path / "absent.txt")[1]


# ---- Saving


@pytest.fixture
def save(driver):
    return lambda path, *rows: driver("tuning", "save", path, H100, input=HEADER + section(*rows)).stdout


def test_saving_replaces_a_row_and_keeps_every_other_line(save, tmp_path):
    old, kept, new = matmul_row(64, 64, 64), matmul_row(128, 64, 64), matmul_row(64, 64, 64, "rows")
    ours = "# Mine\n" + section(kept, match="vendor_id=0x10de device_id=0x2300-0x23ff", name="family") + "what?\n"
    theirs = "\n# Theirs\n" + section(old, match="vendor_id=0x1002")
    path = tmp_path / "t.txt"
    path.write_bytes((HEADER + ours + f"row  {old} # slow\n" + theirs).replace("\n", "\r\n").rstrip().encode("utf-16"))
    assert save(path, new) == ""
    assert path.read_text() == HEADER + ours + f"row {new}\n" + theirs


def test_a_device_does_not_save_into_its_vendors_rows(save, tmp_path):
    text = HEADER + section(matmul_row(64, 64, 64), match="vendor_id=0x10de")
    (tmp_path / "t.txt").write_text(text)
    save(tmp_path / "t.txt", matmul_row(64, 64, 64))
    assert (tmp_path / "t.txt").read_text() == text + "\n" + section(matmul_row(64, 64, 64))


@pytest.mark.parametrize("name", BAD_FILES)
def test_saving_destroys_no_bad_file(save, wgflash, tmp_path, name):
    text, path = BAD_FILES[name][0], tmp_path / "t.txt"
    path.write_text(text)
    (tmp_path / "t.txt.kept-1").write_text("earlier")
    warning = save(path, matmul_row(20, 20, 20))
    assert text in (tmp_path / "t.txt.kept-2" if "kept-2" in warning else path).read_text()
    assert (tmp_path / "t.txt.kept-1").read_text() == "earlier"
    assert plan_one_tile(wgflash, path)[0]


def test_tuners_that_save_at_once_lose_nothing(save, tmp_path):
    path, rows = tmp_path / "new" / "t.txt", [matmul_row(2**i, 64, 64) for i in range(24)]
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda row: save(path, row), rows)) == {""}
    assert sorted(path.read_text().splitlines()) == sorted((HEADER + "\n" + section(*rows)).splitlines())
    assert list(path.parent.iterdir()) == [path]


def test_tuners_that_find_a_bad_file_at_once_set_it_aside_once(save, tmp_path):
    path, rows = tmp_path / "t.txt", [matmul_row(2**i, 64, 64) for i in range(8)]
    path.write_text("Dear diary")
    with ThreadPoolExecutor(8) as pool:
        assert sum(map(bool, pool.map(lambda row: save(path, row), rows))) == 1
    assert all(row in path.read_text() for row in rows)


def test_saving_does_not_wait_for_a_training_run_that_holds_the_folder(driver, tmp_path):
    folder = os.open(tmp_path, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    assert driver("tuning", "save", tmp_path / "t.txt", H100, input=ONE_TILE, timeout=60).stdout == ""
    os.close(folder)


def test_saving_keeps_a_link_even_to_a_file_that_is_not_there_yet(save, tmp_path):
    (tmp_path / "link").symlink_to("t.txt")
    rows = [matmul_row(64, 64, 64), matmul_row(128, 64, 64)]
    for row in rows:
        save(tmp_path / "link", row)
    assert (tmp_path / "link").is_symlink() and (tmp_path / "t.txt").read_text().endswith(section(*rows))


def test_a_link_to_a_bad_file_is_left_alone(driver, tmp_path):
    (tmp_path / "diary").write_text("Dear diary")
    (tmp_path / "link").symlink_to("diary")
    result = driver("tuning", "save", tmp_path / "link", H100, input=ONE_TILE, check=False)
    assert result.returncode == 1 and "does not open with" in result.stdout
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(
        ["diary", "link"], "Dear diary"
    )


# ---- Compiled pipelines


@pytest.fixture
def stored_pipelines(wgflash, tmp_path, device_info):
    """Runs a case, and gives each file of the cache with its inode, which changes if the file is written again."""
    if device_info["runtime"] != "dawn":
        pytest.skip("only Dawn hands out its pipelines")

    def stored_pipelines(*options):
        assert check_one_tile(wgflash, tmp_path, *options) == (False, [])
        return {path: path.stat().st_ino for path in tmp_path.glob("pipelines/*")}

    return stored_pipelines


def test_pipelines_are_stored_once_and_damaged_ones_replaced(stored_pipelines):
    assert stored_pipelines("--pipeline-cache", "off") == {}
    first = stored_pipelines()
    assert first and stored_pipelines() == first
    damaged = {}
    for number, path in enumerate(first):
        data = path.read_bytes()
        damaged[path] = data[: len(data) // 2] if number % 2 else data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]
        path.write_bytes(damaged[path])
    assert all(path.read_bytes() != damaged[path] for path in stored_pipelines())


def test_the_oldest_pipelines_go_when_the_folder_is_full(stored_pipelines, tmp_path):
    (tmp_path / "pipelines").mkdir()
    paths = [tmp_path / "pipelines" / name for name in ("notes.txt", "old.pipeline", "new.pipeline")]
    for age, path in enumerate(paths):
        path.touch()
        os.truncate(path, 200 * 2**20)
        os.utime(path, (age, age))
    stored_pipelines()
    assert [path.exists() for path in paths] == [True, False, True]


def test_a_cache_that_cannot_be_written_costs_nothing(wgflash, tmp_path):
    (tmp_path / "file").touch()
    assert check_one_tile(wgflash, tmp_path / "file") == (False, [])
