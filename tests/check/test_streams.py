"""Launches on different streams."""

import pytest

import pypto_pro.language as pl
from support.checking import Floats, findings_of, tile

torch = pytest.importorskip("torch")


@pl.jit
def copy(x: Floats, out: Floats, column: pl.DT_INT32):
    with pl.section_vector():
        rows = tile(0, 0, [2, 64])
        pl.load(rows, x, [0, column])
        pl.store(out, rows, [0, column])


def races(between, second_launch=lambda x, middle, out: (middle, out, 0)):
    x, middle, out = (torch.ones(2, 128, device="npu") for _ in range(3))
    first, second = torch.npu.Stream(), torch.npu.Stream()

    def launches():
        with torch.npu.stream(first):
            copy(x, middle, 0)
        between(first, second, middle)
        copy[second, 1](*second_launch(x, middle, out))

    return findings_of(launches)


def nothing(first, second, middle):
    pass


def through_a_third(first, second, middle):
    third = torch.npu.Stream()
    third.wait_stream(first)
    second.wait_stream(third)


def compare_on_the_host(first, second, middle):
    with torch.npu.stream(first):
        torch.equal(middle, middle)


def copy_to_the_host(first, second, middle):
    with torch.npu.stream(first):
        middle.cpu()


@pytest.mark.parametrize(
    "between",
    [
        nothing,
        lambda first, second, middle: first.wait_stream(second),
        lambda first, second, middle: second.synchronize(),
        lambda first, second, middle: second.wait_event(torch.npu.current_stream().record_event()),
        lambda first, second, middle: middle.cpu(),
    ],
)
def test_a_read_of_another_streams_output(between):
    (race,) = races(between)
    assert (race.code, race.severity) == ("stream-race", "error")
    assert [place.source.split("(")[0].strip() for place in race.locations] == ["pl.load", "pl.store"]
    assert "second.wait_stream(first)" in race.help


@pytest.mark.parametrize(
    "between",
    [
        lambda first, second, middle: second.wait_stream(first),
        lambda first, second, middle: second.wait_event(first.record_event()),
        lambda first, second, middle: first.record_event().wait(second),
        lambda first, second, middle: first.record_event().synchronize(),
        lambda first, second, middle: first.synchronize(),
        lambda first, second, middle: torch.npu.synchronize(),
        compare_on_the_host,
        through_a_third,
        copy_to_the_host,
    ],
)
def test_each_way_to_wait(between):
    assert races(between) == []


def test_an_input_may_be_shared_but_not_overwritten():
    assert races(nothing, lambda x, middle, out: (x, out, 0)) == []
    assert [race.code for race in races(nothing, lambda x, middle, out: (out, x, 0))] == ["stream-race"]


def test_streams_may_write_other_columns_of_one_tensor():
    assert races(nothing, lambda x, middle, out: (x, middle, 64)) == []
