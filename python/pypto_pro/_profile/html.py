"""The HTML report: one file that holds its data, its style and its script, and may load nothing else."""

from __future__ import annotations

import base64
import hashlib
import html
from pathlib import Path
from typing import Any

from pypto_pro._profile import formats, sources
from pypto_pro._profile.comparison import compare, counterparts, notes_on
from pypto_pro._profile.results import COUNTERS, LaunchProfile, ProfileData, remarks, source_of
from pypto_pro._profile.variants import by_kernel

_ASSETS = Path(__file__).with_name("report")
_SCRIPTS = ("common.js", "timeline.js", "panels.js", "main.js")
_MOST_LAUNCHES = 100


def _shown(profile: ProfileData) -> list[tuple[str, LaunchProfile]]:
    """The last launch of each kernel, which is the warm one, and the first; the costliest kernels first."""
    kernels = sorted(by_kernel(profile.launches).items(), key=lambda item: -item[1][-1].device_time_us)
    shown = []
    for name, launches in kernels:
        count = len(launches)
        shown.append((f"{name}, launch {count} of {count}" if count > 1 else name, launches[-1]))
        if count > 1:
            shown.append((f"{name}, launch 1 of {count}", launches[0]))
    return shown[:_MOST_LAUNCHES]


def _overlay(baseline: ProfileData, before: LaunchProfile, after: LaunchProfile) -> dict[str, Any]:
    """Edits move lines, so the baseline's are found by their text."""
    per_block = 3 if len({core.side for core in before.cores}) == 2 else 1
    return {
        "device_time_us": before.device_time_us,
        "clock_mhz": before.clock_mhz,
        "completed": before.completed,
        "notes": list(notes_on(before, after)),
        "pipes": before.pipes,
        "cores": before.cores,
        "lines": [[source_of(line, baseline.sources), line.side, line.busy_cycles] for line in before.lines],
        "work": [
            [round(span.start, 1), round(span.end, 1), span.core % per_block, span.pipe]
            for span in before.timeline
            if span.kind != "wait" and span.core // per_block == before.slowest_block
        ],
    }


def _document(profile: ProfileData, baseline: ProfileData | None) -> dict[str, Any]:
    shown = _shown(profile)
    earlier = counterparts(baseline, profile) if baseline else {}
    named = sources.named_lines(launch for _, launch in shown)
    launches = [
        formats.launch_document(launch)
        | {
            "label": label,
            "totals": launch.counters(),
            "remarks": [remarks(dict.fromkeys(COUNTERS, 0) | line.counters) for line in launch.lines],
            "baseline": _overlay(baseline, earlier[id(launch)], launch)
            if baseline and id(launch) in earlier
            else None,
        }
        for label, launch in shown
    ]
    return {
        "part": profile.part,
        "note": formats.DISCLAIMER,
        "figures": profile.figures,
        "meanings": COUNTERS,
        # A loaded profile may hold whole files.
        "sources": {file: sources.excerpt(profile.sources.get(file, []), named[file]) for file in named},
        "baseline_notes": compare(baseline, profile).notes if baseline else [],
        "launch_count": len(profile.launches),
        "launches": launches,
    }


def page(profile: ProfileData, baseline: ProfileData | None = None) -> str:
    script = "\n".join((_ASSETS / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    # Without a `<`, no text in the data can close its element.
    data = formats.dumps(_document(profile, baseline)).replace("<", "\\u003c")
    return f"""<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'">
<title>PyPTO Pro profile</title>
<style>{(_ASSETS / "style.css").read_text(encoding="utf-8")}</style>
<body>
<noscript>This report needs JavaScript.</noscript>
<script type="application/json" id="data">{data}</script>
<script>{script}</script>
</html>
"""


def frame(profile: ProfileData) -> str:
    """For a notebook, whose own page the report must not touch."""
    return (
        '<iframe sandbox="allow-scripts" style="width:100%;height:900px;border:0" '
        f'srcdoc="{html.escape(page(profile))}"></iframe>'
    )
