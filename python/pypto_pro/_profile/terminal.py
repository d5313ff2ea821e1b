"""Summaries and comparisons for the terminal. Source and names go in as `Text`, never as markup."""

from __future__ import annotations

import io
import os
from collections import Counter
from collections.abc import Iterator
from typing import TextIO

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from pypto_pro._profile.comparison import Comparison, Pair
from pypto_pro._profile.formats import DISCLAIMER
from pypto_pro._profile.results import (
    COUNTERS,
    Change,
    LaunchProfile,
    Line,
    ProfileData,
    remarks,
    size_text,
    source_of,
    total,
)
from pypto_pro._profile.variants import by_kernel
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


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def time_text(microseconds: float) -> str:
    return f"{microseconds:.2f} us" if microseconds < 1e4 else f"{microseconds / 1e3:.2f} ms"


def _place(file: str, line: int) -> str:
    return f"{os.path.basename(file)}:{line}"


def new_table(*columns: str) -> Table:
    """A heading that starts with `>` is aligned to the right."""
    table = Table(box=None, header_style="dim", pad_edge=False)
    for column in columns:
        justify = "right" if column.startswith(">") else "left"
        table.add_column(column.lstrip(">"), justify=justify, no_wrap=column not in ("source", "counts"))  # type: ignore[arg-type]
    return table


def _pipes(launch: LaunchProfile) -> Table:
    table = new_table("pipe", "", ">busy", ">waiting")
    for pipe in launch.pipes:
        busy = launch.utilisation(pipe.pipe, pipe.side)
        filled = round(min(max(busy, 0), 1) * _BAR)
        bar = Text.assemble(("#" * filled, _COLOURS.get(pipe.pipe, "")), ("." * (_BAR - filled), "dim"))
        waiting = pipe.waiting_cycles / (launch.cycles or 1)
        table.add_row(plain(f"{pipe.side} {pipe.pipe}"), bar, f"{busy:.0%}", f"{waiting:.0%}")
    return table


def _lines(profile: ProfileData, launch: LaunchProfile) -> Table:
    table = new_table(">critical path", ">busy", "pipe", ">line", "source", "counts")
    cores = {side: sum(core.side == side for core in launch.cores) for side in ("vector", "cube")}

    def share(line: Line) -> float:
        return line.busy_cycles / (cores[line.side] * launch.cycles or 1)

    def critical(line: Line) -> float:
        return line.critical_cycles / (launch.cycles or 1)

    weighty = sorted(launch.lines, key=lambda line: -max(critical(line), share(line)))[:_LINES]
    lines = [line for line in weighty if max(critical(line), share(line)) >= 0.005]
    lines.sort(key=lambda line: (-round(critical(line), 2), -share(line)))
    if len({line.file for line in lines}) > 1:
        places = [_place(line.file, line.line) for line in lines]
    else:
        places = [str(line.line) for line in lines]
    for line, place in zip(lines, places, strict=True):
        source = plain(source_of(line, profile.sources))
        source.no_wrap, source.overflow = True, "ellipsis"
        pipe = plain(line.pipe, _COLOURS.get(line.pipe, ""))
        shares = f"{critical(line):.0%}" if critical(line) >= 0.005 else "", f"{share(line):.0%}"
        table.add_row(*shares, pipe, plain(place, "dim"), source, ", ".join(remarks(total([line]))))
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
            yield Text.assemble((f"{label:<10}", "dim"), plain(", ".join(items)))


def _critical_path(launch: LaunchProfile) -> Iterator[Text]:
    cycles: Counter[str] = Counter()
    is_mixed = len({core.side for core in launch.cores}) > 1
    for line in launch.lines:
        cycles[f"{line.side} {line.pipe}" if is_mixed else line.pipe] += line.critical_cycles  # type: ignore[assignment]
    if (on_pipes := sum(cycles.values())) <= 0:
        return
    cycles["start-up"] = launch.cycles - on_pipes  # type: ignore[assignment]
    shares = [(name, own / (launch.cycles or 1)) for name, own in cycles.most_common()]
    listed = ", ".join(f"{name} {share:.0%}" for name, share in shares if share >= 0.005)
    yield Text.assemble(("critical path: ", "bold"), plain(listed))


def _advice(launch: LaunchProfile) -> Iterator[RenderableType]:
    def where(change: Change) -> Text:
        return plain(f"{_place(change.file, change.line)}: " if change.line else "", "dim")

    for advice in launch.advice[:_ADVICE]:
        heading = plain(f"advice[{advice.code}]: ", "bold yellow")
        saving = "" if advice.saving_us is None else f"{time_text(advice.saving_us)} ({advice.share:.0%})"
        if len(advice.changes) > 1:
            yield Text.assemble(heading, (f"{len(advice.changes)} changes save {saving} together", "bold"))
            lines = [Text.assemble(where(change), plain(change.message)) for change in advice.changes]
            yield Padding.indent(Group(*lines, plain(advice.help)), 2)
        else:
            yield Text.assemble(
                heading, (f"saves {saving}; " if saving else "", "bold"), plain(advice.message)
            )
            yield Padding.indent(Text.assemble(where(advice), plain(advice.help)), 2)


def _details(profile: ProfileData, name: str, launches: list[LaunchProfile]) -> Iterator[RenderableType]:
    launch = launches[-1]
    notes = [counted(launch.blocks, "block")]
    if len(launches) > 1:
        notes.append(
            f"the last of {len(launches)} launches; the first took {time_text(launches[0].device_time_us)}"
        )
    if not launch.completed:
        notes.append("up to its fault")
    yield Text.assemble(
        plain(name, "bold"),
        ": ",
        (f"estimated {time_text(launch.device_time_us)}", "bold cyan"),
        f" ({', '.join(notes)})",
    )
    parts = [
        Text.assemble(("bottleneck: ", "bold"), plain(launch.verdict)),
        *_critical_path(launch),
        "",
        _pipes(launch),
        "",
    ]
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
        table = new_table("kernel", ">launches", ">estimated total", ">last", "bottleneck")
        for name, launches in kernels[:_LISTED_KERNELS]:
            last = launches[-1]
            table.add_row(
                plain(name),
                str(len(launches)),
                time_text(totals[name]),
                time_text(last.device_time_us),
                plain(last.bottleneck),
            )
        unlisted = len(kernels) - _LISTED_KERNELS
        parts += [table, f"and {unlisted} more\n" if unlisted > 0 else ""]
    return Group(*parts, plain(f"{profile.part}. {DISCLAIMER}", "dim"))


def _change(before: float, after: float) -> Text:
    if not before:
        return Text("new" if after else "")
    change = after / before - 1
    return Text(f"{change:+.0%}", "" if abs(change) < 0.005 else "green" if change < 0 else "red")


def _note(text: str) -> Text:
    return Text.assemble(("note: ", "bold yellow"), plain(text))


def _differences(pair: Pair) -> Iterator[RenderableType]:
    before, after = pair.before, pair.after
    yield plain(pair.name, "bold")
    yield from (Padding.indent(_note(note), 2) for note in pair.notes)
    if not (before.completed and after.completed):
        yield ""
        return
    table = new_table("", ">before", ">after", ">change")
    times = {"estimated time": (before.device_time_us, after.device_time_us)}
    for side, pipe in dict.fromkeys((entry.side, entry.pipe) for entry in before.pipes + after.pipes):
        old, new = (launch.utilisation(pipe, side) * launch.device_time_us for launch in (before, after))
        times[f"{side} {pipe} busy"] = old, new
    for label, (old, new) in times.items():
        table.add_row(plain(label), time_text(old), time_text(new), _change(old, new))
    table.add_row("bottleneck", plain(before.bottleneck), plain(after.bottleneck))
    counts = before.counters(), after.counters()
    for counter in COUNTERS:
        old, new = counts[0][counter], counts[1][counter]
        if old != new:
            table.add_row(counter, f"{old:,}", f"{new:,}", _change(old, new))
    yield Padding(table, (0, 0, 1, 2), expand=False)


def comparison(found: Comparison) -> RenderableType:
    parts = [*map(_note, found.notes), *(part for pair in found.pairs for part in _differences(pair))]
    for when, names in (("before", found.only_before), ("after", found.only_after)):
        marked = [
            f"{name} (faulted)" if when == "after" and name in found.faulted else name for name in names
        ]
        parts += [plain(f"only {when}: {', '.join(marked)}")] * bool(names)
    for whole in found.totals:
        times = f"{time_text(whole.before_us)} before, {time_text(whole.after_us)} after"
        parts.append(plain(f"{whole.name} as a whole: {times} ({whole.change:+.0%})"))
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
