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
_Matches = dict[tuple[str, str], tuple[list[LaunchProfile], list[LaunchProfile]]]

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
class Total:
    """Work that is cut into other launches than before, and so can only be compared as a whole."""

    name: str
    before_us: float
    after_us: float

    @property
    def change(self) -> float:
        return self.after_us / self.before_us - 1


@dataclass(frozen=True)
class Comparison:
    pairs: list[Pair]
    only_before: list[str]
    only_after: list[str]
    notes: list[str]
    """On the profiles as a whole."""
    faulted: list[str] = field(default_factory=list)
    """The kernels that faulted in the later profile."""
    totals: list[Total] = field(default_factory=list)

    def failures(self, percent: float) -> list[str]:
        """Why the later profile does not stay within so many percent of the earlier one."""
        changes = [(pair.name, pair.change) for pair in self.pairs if pair.change is not None]
        changes += [(f"{total.name} as a whole", total.change) for total in self.totals]
        found = [f"{name} faulted" for name in self.faulted]
        found += [
            f"{name} became {change:.1%} slower" for name, change in changes if 100 * change > percent + 1e-9
        ]
        if not found and not changes:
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
        totals = [vars(total) | {"change": total.change} for total in self.totals]
        return {"format": FORMAT, "version": VERSION, **vars(self), "pairs": pairs, "totals": totals}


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
    """Of repeats, one that faulted. Otherwise the one that slowed down most, or else the last that both have."""
    shared = min(len(old), len(new))
    turn = max(reversed(range(shared)), key=lambda at: max(Pair(name, old[at], new[at], []).change or 0, 0))
    before, after = old[turn], new[turn]
    notes = []
    if len(old) != len(new):
        notes.append(
            f"the number of launches differs: {len(old)} before, {len(new)} after; launch {turn + 1} of each is compared"
        )
    elif turn < shared - 1:
        notes.append(f"launch {turn + 1} of {shared} slowed down most, and is the one compared")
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


def _matches(before: ProfileData, after: ProfileData, old: _Groups, new: _Groups) -> _Matches:
    """If some launches of a kernel have turned from one variant into another, all are paired in their order."""
    matches = {(first, second): (old[first], new[second]) for first, second in _paired(old, new)}
    names = {launch.name for pair in matches.values() for launch in pair[0]}
    labels = {id(launch): label for groups in (old, new) for label in groups for launch in groups[label]}
    for name in sorted(names):
        earlier, later = ([one for one in side.launches if one.name == name] for side in (before, after))
        own = {key: pair for key, pair in matches.items() if pair[0][0].name == pair[1][0].name == name}
        if len(earlier) != len(later) or all(len(left) == len(right) for left, right in own.values()):
            continue
        matches = {key: pair for key, pair in matches.items() if key not in own}
        for left, right in zip(earlier, later, strict=True):
            lefts, rights = matches.setdefault((labels[id(left)], labels[id(right)]), ([], []))
            lefts.append(left)
            rights.append(right)
    places = {label: place for place, label in enumerate(old)}
    return dict(sorted(matches.items(), key=lambda item: places[item[0][0]]))


def _label(first: str, second: str) -> str:
    return first if first == second else f"{first} -> {second}"


def _total(name: str, old: list[LaunchProfile], new: list[LaunchProfile]) -> Iterator[Total]:
    before, after = (sum(launch.device_time_us for launch in side) for side in (old, new))
    if before and new and all(launch.completed for launch in old + new):
        yield Total(name, before, after)


def compare(before: ProfileData, after: ProfileData) -> Comparison:
    old, new = by_kernel(before.launches), by_kernel(after.launches)
    matches = _matches(before, after, old, new)
    gone = [name for name in old if all(name != first for first, _ in matches)]
    added = [name for name in new if all(name != second for _, second in matches)]
    totals = [
        total
        for labels, (left, right) in matches.items()
        if len(left) != len(right)
        and (left[0].name, left[0].arguments) != (right[0].name, right[0].arguments)
        for total in _total(_label(*labels), left, right)
    ]
    totals += _total(
        _label(", ".join(gone), ", ".join(added)),
        [launch for name in gone for launch in old[name]],
        [launch for name in added for launch in new[name]],
    )
    return Comparison(
        [_pair(_label(*labels), *launches) for labels, launches in matches.items()],
        gone,
        added,
        _notes_on_parts(before, after),
        [name for name, launches in new.items() if not all(launch.completed for launch in launches)],
        totals,
    )
