"""How two profiles differ, as data."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

from pypto_pro._profile.results import LaunchProfile, ProfileData
from pypto_pro._profile.variants import by_kernel

FORMAT = "pypto-pro-comparison"
VERSION = 1

_Groups = dict[str, list[LaunchProfile]]

# What must agree for two kernels to be paired, the strictest first.
_LIKENESSES: tuple[Callable[[LaunchProfile], Hashable], ...] = (
    lambda launch: (launch.name, launch.variant, *launch.constants.items(), *launch.arguments, launch.blocks),
    lambda launch: (launch.name, *sorted(launch.constants.items()), *launch.arguments, launch.blocks),
    lambda launch: (launch.name, *sorted(launch.constants.items()), *launch.arguments),
    lambda launch: (launch.name, *launch.arguments, launch.blocks),
    lambda launch: (launch.name, *launch.arguments),
    lambda launch: (launch.name, *sorted(launch.constants.items())),
    lambda launch: launch.name,
)


@dataclass(frozen=True)
class Pair:
    """One kernel in both profiles."""

    name: str
    before: LaunchProfile
    after: LaunchProfile
    notes: list[str]
    """Why the two times may not measure the same thing."""

    @property
    def change(self) -> float | None:
        """0.1 if it takes a tenth longer. None if either launch faulted."""
        if not (self.before.completed and self.after.completed and self.before.cycles):
            return None
        return self.after.device_time_us / self.before.device_time_us - 1


@dataclass(frozen=True)
class Comparison:
    pairs: list[Pair]
    only_before: list[str]
    only_after: list[str]
    notes: list[str]
    """On the profiles as a whole."""
    faulted: list[str] = field(default_factory=list)
    """The kernels that faulted in the later profile."""

    def failures(self, percent: float) -> list[str]:
        """Why the later profile does not stay within so many percent of the earlier one."""
        found = [f"{name} faulted" for name in self.faulted]
        found += [
            f"{pair.name} became {pair.change:.1%} slower"
            for pair in self.pairs
            if pair.change is not None and 100 * pair.change > percent + 1e-9
        ]
        if not found and all(pair.change is None for pair in self.pairs):
            found.append("no kernel ran to its end in both profiles, so nothing was compared")
        return found

    def document(self) -> dict[str, Any]:
        def side(launch: LaunchProfile) -> dict[str, Any]:
            names = "device_time_us", "completed", "blocks", "arguments", "constants", "bottleneck"
            return {name: getattr(launch, name) for name in names} | {"counters": launch.counters()}

        pairs = [
            {
                "name": pair.name,
                "change": pair.change,
                "notes": pair.notes,
                "before": side(pair.before),
                "after": side(pair.after),
            }
            for pair in self.pairs
        ]
        return {"format": FORMAT, "version": VERSION, **vars(self), "pairs": pairs}


def _paired(old: _Groups, new: _Groups) -> Iterator[tuple[str, str]]:
    left, right = list(old), list(new)
    for likeness in _LIKENESSES:
        waiting: dict[Hashable, list[str]] = {}
        for name in right:
            waiting.setdefault(likeness(new[name][-1]), []).append(name)
        for name in list(left):
            if alike := waiting.get(likeness(old[name][-1])):
                left.remove(name)
                right.remove(alike[0])
                yield name, alike.pop(0)
    if len(left) == len(right) == 1:
        yield left[0], right[0]


def notes_on(before: LaunchProfile, after: LaunchProfile) -> Iterator[str]:
    for when, launch in (("earlier", before), ("later", after)):
        if not launch.completed:
            yield f"the {when} launch ended in a fault, so its time covers only the work before that"
    if before.arguments != after.arguments:
        yield f"the shapes or dtypes differ: {', '.join(before.arguments)} before, {', '.join(after.arguments)} after"
    if before.blocks != after.blocks:
        yield f"the number of blocks differs: {before.blocks} before, {after.blocks} after"
    changed = [
        f"{name} {text} -> {after.constants[name]}"
        for name, text in before.constants.items()
        if after.constants.get(name, text) != text
    ]
    if changed:
        yield f"the constants differ: {', '.join(changed)}"


def _pair(name: str, old: list[LaunchProfile], new: list[LaunchProfile]) -> Pair:
    """Of repeats, one that faulted. Otherwise the one that slowed down most, or else the last."""
    before, after = old[-1], new[-1]
    notes = []
    if len(old) != len(new):
        notes.append(
            f"the number of launches differs: {len(old)} before, {len(new)} after; the last are compared"
        )
    else:
        turn = max(
            reversed(range(len(old))), key=lambda at: max(Pair(name, old[at], new[at], []).change or 0, 0)
        )
        before, after = old[turn], new[turn]
        if turn < len(old) - 1:
            notes.append(f"launch {turn + 1} of {len(old)} slowed down most, and is the one compared")
    before = next((launch for launch in old if not launch.completed), before)
    after = next((launch for launch in new if not launch.completed), after)
    return Pair(name, before, after, [*notes_on(before, after), *notes])


def _notes_on_parts(before: ProfileData, after: ProfileData) -> list[str]:
    if before.part != after.part:
        return [f"the parts differ: {before.part} before, {after.part} after"]
    changed = [
        name
        for name in {**before.figures, **after.figures}
        if before.figures.get(name, {}).get("value") != after.figures.get(name, {}).get("value")
    ]
    if changed:
        named = ", ".join(changed[:3]) + (f" and {len(changed) - 3} more" if len(changed) > 3 else "")
        return [f"the parts differ in their figures ({named}), so the same kernel gets another estimate"]
    if before.tables and after.tables and before.tables != after.tables:
        return ["the parts differ in their tables, so the same kernel may get another estimate"]
    return []


def counterparts(before: ProfileData, after: ProfileData) -> dict[int, LaunchProfile]:
    """The earlier launch for the first and the last repeat of each later kernel, by their `id`."""
    old, new = by_kernel(before.launches), by_kernel(after.launches)
    return {
        id(new[later][turn]): old[earlier][turn] for earlier, later in _paired(old, new) for turn in (0, -1)
    }


def compare(before: ProfileData, after: ProfileData) -> Comparison:
    old, new = by_kernel(before.launches), by_kernel(after.launches)
    names = dict(_paired(old, new))
    pairs = [
        _pair(first if first == names[first] else f"{first} -> {names[first]}", old[first], new[names[first]])
        for first in old
        if first in names
    ]
    return Comparison(
        pairs,
        [name for name in old if name not in names],
        [name for name in new if name not in names.values()],
        _notes_on_parts(before, after),
        [name for name, launches in new.items() if not all(launch.completed for launch in launches)],
    )
