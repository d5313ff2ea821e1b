"""Summaries and comparisons for the terminal. Source and names go in as `Text`, never as markup."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from typing import TextIO

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from pypto_pro._profile.formats import DISCLAIMER
from pypto_pro._profile.results import (
    COUNTERS,
    LaunchProfile,
    Line,
    ProfileData,
    by_kernel,
    remarks,
    size_text,
    source_of,
    total,
)
from pypto_pro._text import counted, printable

_DETAILED_KERNELS = 5
_LISTED_KERNELS = 20
_LINES = 8
_ADVICE = 5
_BAR = 24
_COLOURS = {
    "S": "white",
    "V": "green",
    "M": "magenta",
    "MTE1": "cyan",
    "MTE2": "blue",
    "MTE3": "yellow",
    "FIX": "red",
}


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def _time(microseconds: float) -> str:
    return f"{microseconds:.2f} us" if microseconds < 1e4 else f"{microseconds / 1e3:.2f} ms"


def _place(file: str, line: int) -> str:
    return f"{os.path.basename(file)}:{line}"


def _table(*columns: str) -> Table:
    """A heading that starts with `>` is aligned to the right."""
    table = Table(box=None, header_style="dim", pad_edge=False)
    for column in columns:
        justify = "right" if column.startswith(">") else "left"
        table.add_column(column.lstrip(">"), justify=justify, no_wrap=column not in ("source", "counts"))  # type: ignore[arg-type]
    return table


def _pipes(launch: LaunchProfile) -> Table:
    table = _table("pipe", "", ">busy", ">waiting")
    for pipe in launch.pipes:
        busy = launch.utilisation(pipe.pipe, pipe.side)
        filled = round(min(max(busy, 0), 1) * _BAR)
        bar = Text.assemble(("#" * filled, _COLOURS.get(pipe.pipe, "")), ("." * (_BAR - filled), "dim"))
        waiting = pipe.waiting_cycles / (launch.cycles or 1)
        table.add_row(_text(f"{pipe.side} {pipe.pipe}"), bar, f"{busy:.0%}", f"{waiting:.0%}")
    return table


def _lines(profile: ProfileData, launch: LaunchProfile) -> Table:
    table = _table(">busy", "pipe", ">line", "source", "counts")
    cores = {side: sum(core.side == side for core in launch.cores) for side in ("vector", "cube")}

    def share(line: Line) -> float:
        return line.busy_cycles / (cores[line.side] * launch.cycles)

    lines = [line for line in sorted(launch.lines, key=share, reverse=True)[:_LINES] if share(line) >= 0.005]
    if len({line.file for line in lines}) > 1:
        places = [_place(line.file, line.line) for line in lines]
    else:
        places = [str(line.line) for line in lines]
    for line, place in zip(lines, places, strict=True):
        source = _text(source_of(line, profile.sources))
        source.no_wrap, source.overflow = True, "ellipsis"
        pipe = _text(line.pipe, _COLOURS.get(line.pipe, ""))
        table.add_row(
            f"{share(line):.0%}", pipe, _text(place, "dim"), source, ", ".join(remarks(total([line])))
        )
    return table


def _facts(launch: LaunchProfile) -> Iterator[Text]:
    counts = launch.counters()
    facts = {
        "moved": [f"{path} {size_text(count)}" for path, count in launch.paths.items()],
        "UB": [
            f"{size_text(counts[f'ub_{use}_bytes'])} {word}"
            for use, word in (("read", "read"), ("write", "written"))
            if counts[f"ub_{use}_bytes"]
        ],
        "L2": [f"{launch.l2_hit_rate:.0%} hits"] if launch.memory_busy_cycles else [],
        "buffers": [f"{buffer.name} {buffer.used / buffer.capacity:.0%} full" for buffer in launch.buffers],
        "registers": list(
            dict.fromkeys(
                f"{body.name} {body.live_registers} of {body.register_budget}" for body in launch.functions
            )
        ),
    }
    for label, items in facts.items():
        if items:
            yield Text.assemble((f"{label:<10}", "dim"), _text(", ".join(items)))


def _advice(launch: LaunchProfile) -> Iterator[RenderableType]:
    for advice in launch.advice[:_ADVICE]:
        yield Text.assemble((f"advice[{advice.code}]: ", "bold yellow"), _text(advice.message))
        where = f"{_place(advice.file, advice.line)}: " if advice.line else ""
        yield Padding.indent(Text.assemble(_text(where, "dim"), _text(advice.help)), 2)


def _details(profile: ProfileData, name: str, launches: list[LaunchProfile]) -> Iterator[RenderableType]:
    launch = launches[-1]
    notes = [counted(launch.blocks, "block")]
    if len(launches) > 1:
        notes.append(
            f"the last of {len(launches)} launches; the first took {_time(launches[0].device_time_us)}"
        )
    if not launch.completed:
        notes.append("up to its fault")
    yield Text.assemble(
        _text(name, "bold"),
        ": ",
        (f"estimated {_time(launch.device_time_us)}", "bold cyan"),
        f" ({', '.join(notes)})",
    )
    parts = [Text.assemble(("bottleneck: ", "bold"), _text(launch.verdict)), "", _pipes(launch), ""]
    parts += [_lines(profile, launch), "", *_facts(launch), *[""] * bool(launch.advice), *_advice(launch)]
    yield Padding(Group(*parts), (0, 0, 1, 2), expand=False)  # type: ignore[arg-type]


def summary(profile: ProfileData) -> RenderableType:
    if not profile.launches:
        return Text("No kernel was launched.")
    groups = by_kernel(profile.launches)
    totals = {name: sum(launch.device_time_us for launch in launches) for name, launches in groups.items()}
    kernels = sorted(groups.items(), key=lambda item: -totals[item[0]])
    parts: list[RenderableType] = []
    for name, launches in kernels[:_DETAILED_KERNELS]:
        parts += _details(profile, name, launches)
    if len(kernels) > 1:
        table = _table("kernel", ">launches", ">estimated total", ">last", "bottleneck")
        for name, launches in kernels[:_LISTED_KERNELS]:
            last = launches[-1]
            table.add_row(
                _text(name),
                str(len(launches)),
                _time(totals[name]),
                _time(last.device_time_us),
                _text(last.bottleneck),
            )
        unlisted = len(kernels) - _LISTED_KERNELS
        parts += [table, f"and {unlisted} more\n" if unlisted > 0 else ""]
    return Group(*parts, _text(f"{profile.part}. {DISCLAIMER}", "dim"))


def _change(before: float, after: float) -> Text:
    if not before:
        return Text("new" if after else "")
    change = after / before - 1
    return Text(f"{change:+.0%}", "" if abs(change) < 0.005 else "green" if change < 0 else "red")


def _differences(name: str, before: LaunchProfile, after: LaunchProfile) -> Iterator[RenderableType]:
    table = _table("", ">before", ">after", ">change")
    times = {"estimated time": (before.device_time_us, after.device_time_us)}
    for side, pipe in dict.fromkeys((entry.side, entry.pipe) for entry in before.pipes + after.pipes):
        old, new = (launch.utilisation(pipe, side) * launch.device_time_us for launch in (before, after))
        times[f"{side} {pipe} busy"] = old, new
    for label, (old, new) in times.items():
        table.add_row(_text(label), _time(old), _time(new), _change(old, new))
    table.add_row("bottleneck", _text(before.bottleneck), _text(after.bottleneck))
    counts = before.counters(), after.counters()
    for counter in COUNTERS:
        old, new = counts[0][counter], counts[1][counter]
        if old != new:
            table.add_row(counter, f"{old:,}", f"{new:,}", _change(old, new))
    yield _text(name, "bold")
    yield Padding(table, (0, 0, 1, 2), expand=False)


def comparison(before: ProfileData, after: ProfileData) -> RenderableType:
    """Pairs kernels by name, and a lone leftover on each side with the other."""
    old, new = by_kernel(before.launches), by_kernel(after.launches)
    pairs = {name: (old.pop(name), new.pop(name)) for name in list(old) if name in new}
    if len(old) == len(new) == 1:
        (old_name, old_launches), (new_name, new_launches) = old.popitem(), new.popitem()
        pairs[f"{old_name} -> {new_name}"] = old_launches, new_launches
    parts = [
        part for name, (first, second) in pairs.items() for part in _differences(name, first[-1], second[-1])
    ]
    parts += [
        _text(f"only {when}: {', '.join(names)}")
        for when, names in (("before", old), ("after", new))
        if names
    ]
    return Group(*parts, Text(DISCLAIMER, "dim"))


def as_text(content: RenderableType) -> str:
    text = io.StringIO()
    Console(file=text, width=120, color_system=None, force_jupyter=False).print(content)
    return "".join(f"{line.rstrip()}\n" for line in text.getvalue().splitlines())


def show(content: RenderableType, stream: TextIO) -> None:
    if stream.isatty():
        Console(file=stream).print(content)
    else:
        stream.write(as_text(content))
