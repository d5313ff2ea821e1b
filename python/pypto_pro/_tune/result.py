"""What a search has found."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from pypto_pro._text import counted, printable
from pypto_pro._tune.trials import Trial

TOO_CLOSE = 0.1
"""About the model's median error."""
_LISTED = 10


@dataclass(frozen=True)
class Tuning:
    arguments: dict[str, Any]
    """Those of the fastest candidate."""
    device_time_us: float
    trials: list[Trial] = field(repr=False)
    """In the order in which they were tried."""
    runners_up: list[Trial] = field(repr=False)
    """Those that the model cannot tell from the fastest, in the order of their times."""
    candidates: int
    """How many the domains hold."""

    def __str__(self) -> str:
        from pypto_pro._profile import terminal  # rich takes long to import

        ranked = ranking(self.trials)
        table = terminal.new_table(*(f">{printable(name)}" for name in self.arguments), ">estimate", ">", "")
        for place, trial in enumerate(ranked[:_LISTED]):
            time = trial.device_time_us or 0
            verdict = "fastest" if place == 0 else "too close to call" * (place <= len(self.runners_up))
            behind = f"{time / (self.device_time_us or 1) - 1:+.0%}" * (place > 0)
            values = (terminal.plain(_shown(value)) for value in trial.arguments.values())
            table.add_row(*values, terminal.time_text(time), behind, verdict)
        lines = [terminal.as_text(table).rstrip("\n")]
        lines += [f"and {len(ranked) - _LISTED} slower"] * (len(ranked) > _LISTED)
        lines += failures(self.trials)
        lines.append(coverage(len(self.trials), self.candidates))
        if self.runners_up:
            lines.append(
                f"The model cannot tell {counted(len(self.runners_up), 'runner-up', 'runners-up')} within "
                f"{TOO_CLOSE:.0%} from the fastest: time them on a board."
            )
        return "\n".join(lines)


def _shown(value: Any) -> str:
    return f"{getattr(value, '__name__', None) or repr(value):.40}"


def described(arguments: dict[str, Any]) -> str:
    return printable(", ".join(f"{name}={_shown(value)}" for name, value in arguments.items()))


def ranking(trials: Sequence[Trial]) -> list[Trial]:
    """Those that did not fail, the fastest first."""
    return sorted(
        (trial for trial in trials if trial.reason is None), key=lambda trial: trial.device_time_us or 0
    )


def failures(trials: Sequence[Trial]) -> Iterator[str]:
    """Candidates that failed for the same reason share an entry."""
    alike: dict[str, list[Trial]] = {}
    for trial in trials:
        if trial.reason is not None:
            alike.setdefault(trial.reason, []).append(trial)
    for reason, failed in list(alike.items())[: 2 * _LISTED]:
        named = "; ".join(described(trial.arguments) for trial in failed[:_LISTED])
        more = f"; and {len(failed) - _LISTED} more" * (len(failed) > _LISTED)
        yield f"failed: {named}{more}\n  {printable(reason)}"
    if rest := sum(map(len, list(alike.values())[2 * _LISTED :])):
        yield f"and {rest} more failed; `trials` has their reasons"


def coverage(tried: int, candidates: int) -> str:
    if tried == candidates:
        return f"Tried {'the only candidate' if tried == 1 else f'all {tried:,} candidates'}."
    count = (
        f"{candidates:,}" if candidates < 10**15 else f"about 10^{candidates.bit_length() * 30103 // 100000}"
    )
    return f"Tried {tried:,} of {count} candidates, so a better one may be left: raise max_trials, or narrow the domains."
