import contextlib
import json

import pytest

import pypto_pro
from pypto_pro._cli import main
from support.profiling import doubling, ones


def profile_of(*kernels, rows=128, part="950pr"):
    """Rows that the tiles do not divide make it fault."""
    with pypto_pro.profiling(part, cold_l2=True) as profile:
        for kernel in kernels:
            with contextlib.suppress(pypto_pro.KernelFault):
                kernel[None, 2](ones(rows, 1024), ones(rows, 1024))
    return profile


@pytest.fixture
def compare(tmp_path, capsys):
    def run(before, after, *options):
        before.save_json(tmp_path / "before.json")
        after.save_json(tmp_path / "after.json")
        try:
            status = main(
                ["compare", *map(str, options), str(tmp_path / "before.json"), str(tmp_path / "after.json")]
            )
        except SystemExit as stop:
            status = stop.code
        return status, "".join(capsys.readouterr())

    return run


def test_a_comparison_shows_what_changed():
    text = profile_of(doubling(2)).compare(profile_of(doubling(1, rows=4)))
    rows = {line.split()[0]: line.split()[1:] for line in text.splitlines() if line}
    assert rows["commands"] == ["96", "48", "-50%"]
    assert rows["estimated"][-1].startswith("-")
    assert "gm_read_bytes" not in rows


def test_it_fails_only_above_the_percentage(compare):
    fast, slow = profile_of(doubling(2)), profile_of(doubling(1))
    percent = 100 * (slow.launches[0].cycles / fast.launches[0].cycles - 1)
    status, text = compare(fast, slow, "--fail-above", percent - 1)
    assert status == 3 and f"became {percent:.1f}% slower" in text
    assert compare(fast, slow, "--fail-above", f"{percent + 1}%")[0] == 0
    assert (
        compare(fast, slow)[0]
        == compare(slow, fast, "--fail-above=0")[0]
        == compare(fast, fast, "--fail-above=0")[0]
        == 0
    )


@pytest.mark.parametrize("percent", ["-1", "nan", "inf", "much"])
def test_a_wrong_percentage_is_refused(compare, percent):
    profile = profile_of(doubling())
    status, text = compare(profile, profile, f"--fail-above={percent}")
    assert status == 2 and "expected a percentage" in text


def test_a_fault_is_no_gain(compare):
    whole, faulted = profile_of(doubling()), profile_of(doubling(), rows=12)
    status, text = compare(whole, faulted, "--fail-above=50")
    assert status == 3 and "later launch ended in a fault" in text and "%" not in text
    assert faulted.comparison(whole).pairs[0].change is None
    assert compare(faulted, whole, "--fail-above=50")[0] == 3  # nothing was compared


def test_other_parts_and_shapes_are_named(tmp_path):
    usual = profile_of(doubling())
    assert "the parts differ: Ascend 950PR before, Ascend 950DT after" in profile_of(
        doubling(), part="950dt"
    ).compare(usual)
    assert "shapes or dtypes differ" in profile_of(doubling(), rows=64).compare(usual)
    for changed, words in (
        ({"figures": {"clock_mhz": 1800}}, "clock_mhz"),
        ({"tables": {"tile": {"add": {"setup": 9}}}}, "tables"),
    ):
        (tmp_path / "part.json").write_text(
            json.dumps({"extends": "950pr", "name": "Ascend 950PR", **changed})
        )
        assert words in profile_of(doubling(), part=tmp_path / "part.json").comparison(usual).notes[0]
    assert "note" not in usual.compare(usual)


def test_variants_are_paired_by_their_constants_in_any_order():
    before, after = (
        profile_of(doubling(1), doubling(2)),
        profile_of(doubling(2), doubling(2, rows=4), doubling(1)),
    )
    comparison = after.comparison(before)
    assert [pair.change for pair in comparison.pairs] == [0, 0]
    assert len(comparison.only_after) == 1 and "rows=4" in comparison.only_after[0]


def test_one_slower_repeat_is_not_hidden_by_the_last():
    kernel = doubling()
    before, after = profile_of(kernel, kernel, kernel), profile_of(kernel, kernel, kernel)
    after.launches[1].cycles *= 2
    assert after.comparison(before).failures(50) == ["double became 100.0% slower"]


def on_blocks(*counts, rows=128):
    kernel = doubling()
    with pypto_pro.profiling(cold_l2=True) as profile:
        for count in counts:
            kernel[None, count](ones(rows, 1024), ones(rows, 1024))
    return profile


def test_a_slower_repeat_is_not_hidden_by_an_added_one():
    before, after = on_blocks(2), on_blocks(2, 2)
    assert not after.comparison(before).failures(0)
    after.launches[0].cycles *= 2
    assert after.comparison(before).failures(50) == ["double became 100.0% slower"]


@pytest.mark.parametrize(("before", "after"), [((8, 8), (8, 1)), ((8, 1), (1, 1))])
def test_a_launch_that_has_turned_into_another_variant(before, after):
    comparison = on_blocks(*after).comparison(on_blocks(*before))
    assert len(comparison.failures(50)) == 1 and not comparison.only_before + comparison.only_after


def test_work_that_is_cut_into_more_launches_is_compared_as_a_whole(compare, tmp_path):
    before, after = on_blocks(2), on_blocks(2, 2, 2, 2, rows=32)
    status, text = compare(before, after, "--fail-above=20", "--json", tmp_path / "out.json")
    assert status == 3 and "double as a whole became" in text
    (total,) = json.loads((tmp_path / "out.json").read_text())["totals"]
    assert total["after_us"] == sum(launch.device_time_us for launch in after.launches)
    assert not before.comparison(after).totals[0].change > 0


def test_kernels_that_replace_others_are_compared_as_a_whole():
    before, after = on_blocks(8, 8, 8), on_blocks(8, 1, 1)
    for launch, name in zip(before.launches + after.launches, "abcaxy", strict=True):
        launch.name = name
    (failure,) = after.comparison(before).failures(50)
    assert failure.startswith("b, c -> x, y as a whole became")
    assert not before.comparison(after).failures(0)


def test_the_comparison_as_data_and_as_a_report(compare, tmp_path):
    before, after = profile_of(doubling(1)), profile_of(doubling(2))
    assert compare(before, after, "--json", tmp_path / "out.json", "--html", tmp_path / "out.html")[0] == 0
    document = json.loads((tmp_path / "out.json").read_text())
    assert (document["format"], document["version"]) == ("pypto-pro-comparison", 1)
    (pair,) = document["pairs"]
    assert pair["before"]["device_time_us"] == before.launches[0].device_time_us
    assert pair["change"] == pytest.approx(after.launches[0].cycles / before.launches[0].cycles - 1)
    assert '"baseline":{' in (tmp_path / "out.html").read_text()
    assert compare(before, after, "--json", tmp_path / "before.json")[0] == 2
