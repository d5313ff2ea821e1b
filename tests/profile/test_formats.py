import csv
import itertools
import json
import subprocess
import sys
from pathlib import Path

import pytest

import pypto_pro
import pypto_pro.language as pl
from pypto_pro._npu import profiler
from pypto_pro._profile import formats
from support.profiling import doubling, ones

EXAMPLE = Path(__file__).parents[2] / "examples" / "matmul_silu.py"


def profile_of(kernel):
    with pypto_pro.profiling() as profile:
        kernel[None, 2](ones(128, 1024), ones(128, 1024))
    return profile


def command(*words):
    return subprocess.run(
        [sys.executable, "-m", "pypto_pro", *map(str, words)], capture_output=True, text=True
    )


def test_json_is_versioned_and_reads_back(tmp_path):
    profile, path = profile_of(doubling()), tmp_path / "profile.json"
    profile.save_json(path)
    document = json.loads(path.read_text())
    assert (document["format"], document["version"]) == ("pypto-pro-profile", 1)
    assert document["launches"][0]["device_time_us"] == profile.launches[0].device_time_us
    assert pypto_pro.Profile.load(path).summary() == profile.summary()


def test_fields_that_a_later_release_adds_are_ignored(tmp_path):
    profile = profile_of(doubling())
    document = json.loads(formats.to_json(profile))
    launch = document["launches"][0]
    for record in (document, launch, launch["lines"][0], launch["buffers"][0]["slots"][0]):
        record["novelty"] = 1
    (tmp_path / "later.json").write_text(json.dumps(document))
    assert pypto_pro.Profile.load(tmp_path / "later.json").summary() == profile.summary()


def test_a_pipe_is_named_by_its_enum_too_and_a_wrong_name_is_refused():
    (launch,) = profile_of(doubling()).launches
    assert launch.counters(pipe=pl.PipeType.MTE2)["gm_read_bytes"] == 128 * 1024 * 4
    with pytest.raises(ValueError, match=r"MTE2.*not 'mte2'"):
        launch.utilisation("mte2")


def test_variants_with_other_tiles_are_not_taken_for_repeats():
    with pypto_pro.profiling() as profile:
        for slots in (1, 2, 2):
            doubling(slots)[None, 2](ones(128, 1024), ones(128, 1024))
    first, second = sorted(line for line in profile.summary().splitlines() if ": estimated" in line)
    assert first.startswith("double #1 (ids=[[0], [1]])") and "launches" not in first
    assert second.startswith("double #2") and "the last of 2 launches" in second


def test_variants_with_the_same_room_stay_apart_under_their_constants():
    with pypto_pro.profiling() as profile:
        for slots, rows in ((1, 8), (2, 4), (2, 4)):
            doubling(slots, rows=rows)[None, 2](ones(128, 1024), ones(128, 1024))
    assert [launch.constants["rows"] for launch in profile.launches] == ["8", "4", "4"]
    headings = sorted(line for line in profile.summary().splitlines() if ": estimated" in line)
    assert len(headings) == 2 and "rows=8" in headings[0] and "rows=4" in headings[1]
    assert "cols" not in headings[0]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda document: document.update(version=2), "version 2"),
        (lambda document: document.pop("format"), "not written by"),
        (lambda document: document["launches"][0].pop("lines"), "'lines' is missing"),
        (lambda document: document["launches"][0].update(cycles="many"), "`cycles` is 'many'"),
        (lambda document: document["launches"][0].update(cycles=10**400), "`cycles` is 1000"),
        (lambda document: document["launches"][0].update(cycles=float("nan")), "`cycles` is nan"),
        (lambda document: document["launches"][0]["pipes"][0].update(pipe="X"), "no pipe 'X'"),
        (
            lambda document: document["launches"][0]["timeline"].append([0, 1, "work", 9, "V", 0]),
            "names a core",
        ),
        (lambda document: document["launches"][0]["critical_path"][0].update(core=9), "names a core"),
        (lambda document: document["launches"][0]["advice"][0].update(saving_us="1"), "`saving_us` is '1'"),
        (lambda document: document["launches"][0].update(constants={"rows": 1}), "`constants` is 1"),
        (lambda document: document.update(part=None), "`part` is None"),
    ],
)
def test_a_spoilt_profile_is_refused(spoil, message, tmp_path):
    document = json.loads(formats.to_json(profile_of(doubling())))
    spoil(document)
    (tmp_path / "bad.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match=message):
        pypto_pro.Profile.load(tmp_path / "bad.json")


def test_the_trace_has_a_track_for_each_pipe_and_flows_between_them():
    events = json.loads(formats.to_trace(profile_of(doubling())))["traceEvents"]
    tracks = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    adds = [
        event for event in events if event["name"] == "pl.add(out, source, source)" and event["cat"] == "work"
    ]
    assert [tracks[event["tid"]] for event in adds] == ["V"] * 16
    for track in tracks:
        slices = [event for event in events if event["ph"] == "X" and event["tid"] == track]
        assert all(a["ts"] + a["dur"] <= b["ts"] + 1e-9 for a, b in itertools.pairwise(slices))
    starts, ends = ({event["id"]: event for event in events if event["ph"] == phase} for phase in "sf")
    assert starts and starts.keys() == ends.keys()
    assert all(starts[flow]["ts"] <= ends[flow]["ts"] for flow in starts)


def test_each_wait_has_an_arrow_whose_ends_lie_inside_slices():
    events = json.loads(formats.to_trace(profile_of(doubling())))["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    ends = [event for event in events if event["ph"] in "sf"]
    assert len(ends) == 2 * sum(event["cat"] == "wait" for event in slices)
    for end in ends:
        assert end["bp"] == "e"
        own = [one for one in slices if one["tid"] == end["tid"]]
        assert any(one["ts"] + 0.0005 < end["ts"] < one["ts"] + one["dur"] - 0.0005 for one in own)


def test_the_oldest_timelines_make_room(monkeypatch):
    monkeypatch.setattr("pypto_pro._profile.profile.SPANS_PER_LAUNCH", 50)
    kernel, x = doubling(), ones(128, 1024)
    with pypto_pro.profiling() as profile:
        for _ in range(30):
            kernel[None, 2](x, x)
    assert sum(len(launch.timeline) for launch in profile.launches) <= 500
    assert profile.launches[0].timeline_dropped and not profile.launches[-1].timeline_dropped
    assert profile.launches[0].counters() == profile.launches[-1].counters()
    first = profile.launches[0]
    assert len(first.critical_path) < 8
    assert sum(step.cycles for step in first.critical_path) == pytest.approx(first.cycles - 850)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "line 1"),
        ('{"figures": {}, "figures": {}}', "`figures` appears 2 times"),
        ("[]", "must be an object"),
        ("{}", "`clock_mhz` is missing"),
        ('{"extends": "910"}', "950dt, 950pr"),
        ('{"extends": "950pr", "figures": {"clock_mz": 1}}', "did you mean `clock_mhz`"),
        ('{"extends": "950pr", "figures": {"clock_mhz": 0}}', "`clock_mhz` must lie between 1"),
        ('{"extends": "950pr", "figures": {"clock_mhz": NaN}}', "`clock_mhz` must lie between"),
        ('{"extends": "950pr", "figures": {"clock_mhz": "fast"}}', "must be a number"),
        (
            '{"extends": "950pr", "figures": {"l2_mib": {"value": 1, "source": "me"}}}',
            "published, fitted, guessed",
        ),
        ('{"extends": "950pr", "tables": {"tile": {"add": {"set_up": 1}}}}', "did you mean `setup`"),
        ('{"extends": "950pr", "tables": {"tile": {"new": {"setup": 1}}}}', "`matches` of `new`"),
        ('{"extends": "950pr", "tables": {"path": {"other": {"bytes_per_cycle": 0}}}}', "at least 1"),
    ],
)
def test_a_bad_part_file_is_explained(text, message, tmp_path):
    (tmp_path / "part.json").write_text(text)
    with (
        pytest.raises(ValueError, match=f"part.json: .*{message}"),
        pypto_pro.profiling(tmp_path / "part.json"),
    ):
        pass


def test_the_command_writes_each_format(tmp_path):
    paths = {kind: tmp_path / kind for kind in ("json", "trace", "html")}
    done = command("profile", *(f"--{kind}={path}" for kind, path in paths.items()), EXAMPLE)
    assert (done.returncode, done.stdout) == (0, "silu(x @ w) agrees with NumPy\n")
    assert "matmul_silu: estimated" in done.stderr and "bottleneck:" in done.stderr
    assert all(path.stat().st_size for path in paths.values())
    assert "+0%" in command("compare", paths["json"], paths["json"]).stdout


@pytest.mark.parametrize(
    "option", ["--part=missing.json", "--html=/no/such/folder/x", f"--baseline={EXAMPLE}"]
)
def test_wrong_usage_is_found_before_the_script_runs(option):
    done = command("profile", option, EXAMPLE)
    assert (done.returncode, done.stdout) == (2, "")
    assert "Traceback" not in done.stderr


def test_torch_npu_profiler_follows_its_schedule(tmp_path):
    kernel, x = doubling(), ones(16, 1024)
    with profiler.profile(
        activities=[profiler.ProfilerActivity.NPU, profiler.ProfilerActivity.CPU],
        schedule=profiler.schedule(wait=1, warmup=1, active=2, repeat=1, skip_first=1),
        on_trace_ready=profiler.tensorboard_trace_handler(str(tmp_path), analyse_flag=True),
        experimental_config=profiler._ExperimentalConfig(
            export_type=profiler.ExportType.Text,
            profiler_level=profiler.ProfilerLevel.Level1,
            aic_metrics=profiler.AiCMetrics.PipeUtilization,
        ),
    ) as running:
        for _ in range(8):
            kernel[None, 2](x, x)
            running.step()
    (details,), (trace,) = tmp_path.rglob("kernel_details.csv"), tmp_path.rglob("trace_view.json")
    rows = list(csv.DictReader(details.read_text().splitlines()))
    assert [(row["Step Id"], row["Name"], row["Type"]) for row in rows] == [
        (step, "double", "double") for step in "34"
    ]
    assert float(rows[0]["Duration(us)"]) > 0
    assert sum(event["name"] == "double" for event in json.loads(trace.read_text())) == 2


def details_of(folder, kernel, *arguments, steps=1, **schedule):
    with profiler.profile(
        schedule=profiler.schedule(repeat=1, **schedule),
        on_trace_ready=profiler.tensorboard_trace_handler(folder),
    ) as running:
        for _ in range(steps):
            kernel[None, 16](*arguments)
            running.step()
    (row,) = csv.DictReader(next(folder.rglob("kernel_details.csv")).read_text().splitlines())
    return row


def test_skipped_and_waiting_steps_warm_l2(tmp_path):
    arrays = ones(1024, 1024), ones(1024, 1024)
    cold, warmed, skipped, waited = (
        float(details_of(tmp_path / name, doubling(), *arrays, steps=3, **{name: count})["Duration(us)"])
        for name, count in (("active", 1), ("warmup", 2), ("skip_first", 2), ("wait", 2))
    )
    assert skipped == waited == warmed < 0.8 * cold


def test_kernel_details_has_the_vendors_columns(tmp_path):
    row = details_of(tmp_path, doubling(), ones(1024, 1024), ones(1024, 1024))
    assert (row["Input Shapes"], row["Input Data Types"]) == ("1024,1024;1024,1024", "FLOAT;FLOAT")
    assert [float(row[name]) for name in ("aicore_time(us)", "aic_mte3_ratio", "cube_utilization(%)")] == [
        0
    ] * 3
    running = float(row["aiv_time(us)"])
    assert 0.8 * float(row["Duration(us)"]) < running < float(row["Duration(us)"])
    assert float(row["aiv_mte2_ratio"]) == pytest.approx(float(row["aiv_mte2_time(us)"]) / running, abs=0.002)
    assert int(row["aiv_total_cycles"]) == pytest.approx(16 * 1650 * running, rel=0.001)


def test_torch_npu_profiler_without_steps_writes_at_the_end(tmp_path):
    with profiler.profile(on_trace_ready=profiler.tensorboard_trace_handler(tmp_path)):
        doubling()[None, 1](ones(8, 1024), ones(8, 1024))
    (details,) = tmp_path.rglob("kernel_details.csv")
    assert len(details.read_text().splitlines()) == 2


def test_text_never_becomes_a_formula_or_markup():
    assert formats.to_csv([["=1+1", " @x", "-a", "a,b", -1]]) == "'=1+1,' @x,'-a,\"a,b\",-1\n"
    profile = profile_of(doubling())
    profile.launches[0].name = "[bold]name\x1b[2J"
    assert r"[bold]name\x1b[2J" in profile.summary()
