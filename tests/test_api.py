"""The C API, through the scenarios of drivers/api.c and drivers/adopted.c."""

import pytest


@pytest.fixture
def scenario(driver, runtime):
    return lambda program, name: driver(program, name, env={"WGFLASH_RUNTIME": runtime})


@pytest.mark.parametrize(
    "name",
    [
        "bad_descs",
        "other_versions",
        "bad_views",
        "odd_sizes",
        "callbacks",
        "opening",
        "released_while_opening",
        "foreign_buffers",
        "replay",
        "one_pass",
        "specialized_lists",
        "prefetching",
        "several_lists",
        "bounded_submissions",
        "half_floats",
        pytest.param("changing_shapes", marks=pytest.mark.heavy),
    ],
)
def test_on_our_own_device(scenario, name):
    assert scenario("api", name).returncode == 0


@pytest.mark.full
@pytest.mark.heavy
def test_filling_a_gpus_memory_is_a_status_and_the_context_goes_on(scenario, device_info):
    if device_info["adapters"][0]["kind"] != "discrete":
        pytest.skip("this adapter's memory is the host's")
    assert scenario("api", "out_of_memory").returncode == 0


@pytest.mark.parametrize("runtime", ["dawn"], indirect=True)
def test_lack_of_memory_is_a_status_wherever_it_strikes(scenario):
    assert scenario("adopted", "out_of_memory").returncode == 0


@pytest.mark.parametrize("name", ["own_buffers", "own_submissions", "bad_shader", "lost_device", "outlives_context"])
def test_on_an_adopted_device(scenario, name):
    assert scenario("adopted", name).returncode == 0
