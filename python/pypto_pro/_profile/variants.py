"""Which launches of a profile are repeats of each other."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from pypto_pro._profile.results import LaunchProfile

_MOST_DIFFERENCES = 4


def _differences(launch: LaunchProfile, namesakes: Sequence[LaunchProfile]) -> str:
    differing = [
        f"{name}={text}"
        for name, text in launch.constants.items()
        if any(other.constants.get(name, text) != text for other in namesakes)
    ]
    if len(differing) > _MOST_DIFFERENCES:
        differing[_MOST_DIFFERENCES:] = ["..."]
    return f" ({', '.join(differing)})" if differing else ""


def by_kernel(launches: Iterable[LaunchProfile]) -> dict[str, list[LaunchProfile]]:
    """Groups repeats. Variants of one kernel are numbered, and named by the constants in which they differ."""
    groups: defaultdict[str, dict[Any, list[LaunchProfile]]] = defaultdict(dict)
    for launch in launches:
        # A stored profile may lack the variant, and then the room that the tiles take has to tell.
        room = tuple(buffer.used for buffer in launch.buffers)
        key = launch.variant, room, launch.blocks, *launch.arguments, *launch.constants.items()
        groups[launch.name].setdefault(key, []).append(launch)
    labelled = {}
    for name, variants in groups.items():
        firsts = [repeats[0] for repeats in variants.values()]
        for number, repeats in enumerate(variants.values(), 1):
            labelled[name if len(firsts) == 1 else f"{name} #{number}{_differences(repeats[0], firsts)}"] = (
                repeats
            )
    return labelled
