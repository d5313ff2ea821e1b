"""What the middle end has made of a kernel."""

from __future__ import annotations

from dataclasses import dataclass

from pypto_pro import _core
from pypto_pro._findings import Location, location_from_core


@dataclass(frozen=True)
class Remark:
    """What a pass did on a line, or why it did not."""

    location: Location
    pass_name: str
    applied: bool
    text: str

    def __str__(self) -> str:
        outcome = "applied" if self.applied else "declined"
        return f"{self.location}: {self.pass_name} {outcome}: {self.text}"


@dataclass(frozen=True)
class Version:
    """The code for a part of a kernel, under one set of assumptions."""

    text: str
    """Empty if there is no code, but only remarks."""
    remarks: tuple[Remark, ...]
    has_run: bool


def versions_of(executable: _core.Executable) -> list[Version]:
    versions = []
    for text, given, has_run in executable.optimised():
        remarks = dict.fromkeys(Remark(location_from_core(frames), *rest) for frames, *rest in given)
        by_line = sorted(remarks, key=lambda remark: (remark.location.file, remark.location.line))
        if text or by_line:
            versions.append(Version(text, tuple(by_line), has_run))
    return versions
