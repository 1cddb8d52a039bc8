"""Record a study's rates in a small file, and tell when they have moved since."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from pydantic import NonNegativeInt, PositiveInt, TypeAdapter

from simstudy.core.rates import Rate, covers, rejects
from simstudy.core.wording import percent, rate_with_interval
from simstudy.engine.runner import Engine
from simstudy.support.errors import InputError
from simstudy.support.seals import SEAL, refuse_unless_replaceable, write_sealed
from simstudy.testing.cases import Case
from simstudy.testing.findings import Finding
from simstudy.testing.sequential import CheckVerdict

FORMAT = 1
MEASURES = {"rejected": "rejection", "covered": "coverage", "failed": "failures"}
_FORMAT_KEY = "simstudy_baseline"
_FEWEST_REPLICATES = 200  # with fewer, finding no change says little
_MEND = "Write it with --update-baseline."

Key = tuple[str, int, str, str]


@dataclass(frozen=True)
class Recorded:
    """Counts out of `replicates`. None where the method gives no p-value, or no interval."""

    scenario: str
    n: int
    method: str
    signal: str
    replicates: PositiveInt
    failed: NonNegativeInt
    rejected: NonNegativeInt | None = None
    covered: NonNegativeInt | None = None

    def __post_init__(self) -> None:
        if self.failed + max(self.rejected or 0, self.covered or 0) > self.replicates:
            raise ValueError("a count exceeds its replicates")

    @property
    def key(self) -> Key:
        return self.scenario, self.n, self.method, self.signal


def entries_of(engine: Engine, case: Case, replicates: int) -> Iterator[Recorded]:
    cell = case.cell
    failed = rejected = covered = Rate()
    for rows in engine.store.windows(engine.identities.key(cell), replicates):
        failed += Rate.of(rows.failed.astype(float))
        rejected += Rate.of(rejects(rows["pvalue"], case.options.alpha))
        covered += Rate.of(covers(rows, case.true_values.at(rows)))
    for i, signal in enumerate(cell.outputs):
        hits = (int(rate.hits[i]) if rate.count[i] else None for rate in (rejected, covered))
        place = case.label, cell.n, cell.method.name, signal
        yield Recorded(*place, replicates, int(failed.hits[i]), *hits)


def write(path: Path, alpha: float, entries: Sequence[Recorded]) -> None:
    """A line for each entry, in a fixed order, so that a diff shows just what moved."""
    rows = ",\n".join(
        json.dumps({k: v for k, v in asdict(entry).items() if v is not None}, ensure_ascii=False)
        for entry in sorted(entries, key=lambda entry: entry.key)
    )
    head = f'"{_FORMAT_KEY}": {FORMAT}, "alpha": {alpha}, "seal": "{SEAL}"'
    write_sealed(path, f'{{{head}, "rows": [\n{rows}\n]}}\n')


def refuse_unfit_to_update(path: Path, cases: Sequence[Case]) -> None:
    """Only an unedited baseline of the same study is replaced."""
    refuse_unless_replaceable(path, "a baseline", f'"{_FORMAT_KEY}"')
    if path.exists() and path.stat().st_size:
        recorded = {(entry.scenario, entry.method) for entry in _parse(path)[1]}
        if recorded.isdisjoint((case.label, case.method.name) for case in cases):
            raise InputError(f"{path} is another study's baseline. Name another file.")


def read(path: Path, alpha: float) -> dict[Key, Recorded]:
    level, entries = _parse(path)
    if level != alpha:
        raise InputError(f"{path} holds rates at alpha = {level:g}, not {alpha:g}. {_MEND}")
    return {entry.key: entry for entry in entries}


def _parse(path: Path) -> tuple[float, list[Recorded]]:
    try:
        content = json.loads(path.read_bytes())
        version = content[_FORMAT_KEY]
        if version == FORMAT:
            level = float(content["alpha"])
            entries = TypeAdapter(list[Recorded]).validate_python(content["rows"])
    except OSError as error:
        raise InputError(f"Cannot read the baseline {path}: {error.strerror}. {_MEND}") from None
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f"{path} is not a baseline, or is damaged. Write a new file with --update-baseline."
        ) from None
    if version != FORMAT:
        raise InputError(
            f"{path} is in format {version}, and this simstudy reads format {FORMAT}. "
            "Upgrade simstudy."
        )
    return level, entries


def compare(
    case: Case, now: Recorded, then: Recorded | None, false_alarm: float
) -> Iterator[Finding]:
    """A change either way fails: more power may be a gain, or a p-value that is too small."""
    finding = partial(case.finding, now.signal, replicates=now.replicates, failed=now.failed)
    if then is None:
        yield finding("baseline", "inconclusive", reason=f"The baseline lacks this cell. {_MEND}")
        return
    for count, measure in MEASURES.items():
        hits, before = getattr(now, count), getattr(then, count)
        if (hits is None and before is None) or (count == "failed" and not hits + before):
            continue
        new, old = Rate(hits or 0, now.replicates), Rate(before or 0, then.replicates)
        verdict = _verdict(new, old, false_alarm)
        reason = f"Now {count} in {rate_with_interval(new)}; "
        reason += f"in the baseline, in {rate_with_interval(old)}."
        if verdict == "inconclusive":
            reason += f" Each run needs at least {_FEWEST_REPLICATES} replicates."
        allowed = f"{percent(old.value)}, up to chance"
        yield finding(f"baseline_{measure}", verdict, new, allowed=allowed, reason=reason)


def _verdict(new: Rate, old: Rate, false_alarm: float) -> CheckVerdict:
    """Fisher's exact test, which allows for the error of both."""
    from scipy.stats import fisher_exact

    if fisher_exact([[rate.hits, rate.misses.hits] for rate in (new, old)]).pvalue <= false_alarm:
        return "fail"
    return "pass" if min(new.count, old.count) >= _FEWEST_REPLICATES else "inconclusive"
