"""Working with a panel's stored votes. Wherever a release is named, it may be OWNER/NAME@VERSION on the Hub."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from benchrefresh.common.errors import InputError

if TYPE_CHECKING:
    from benchrefresh.api.sources import ColumnMap, Source
    from benchrefresh.common.settings.panel import AnswerFormat
    from benchrefresh.common.settings.source import KeyFormat
    from benchrefresh.models.dry_run import Plan
    from benchrefresh.release.deriving.derivation import Derived
    from benchrefresh.scoring.answers.reading import Answers


class Derivation(dict[str, int]):
    """What `derive` returns: the new release's counts, as in metrics.json, with more as attributes."""

    def __init__(self, derived: "Derived", calls: int = 0, cost: float = 0.0) -> None:
        parent, contents, remarks = derived
        super().__init__(contents.manifest.counts)
        self.name: str = contents.manifest.name
        self.panel: str = contents.lock.panel
        self.rule: str = contents.rule_sentence
        self.entered = int((contents.is_hard & ~parent.is_hard).sum())  # the hard subset
        self.left = int((parent.is_hard & ~contents.is_hard).sum())
        self.warnings: tuple[str, ...] = (*contents.manifest.warnings, *remarks)
        self.model_calls = calls
        self.cost = cost  # of those, in US dollars


def derive(
    release: str | PathLike[str],
    output: str | PathLike[str],
    *,
    panel: str | PathLike[str] | None = None,
    answers: Sequence["Answers"] = (),
    only: Sequence[str] = (),
    without: Sequence[str] = (),
    rule: Literal["votes", "irt"] | None = None,
    max_correct: int | str | None = None,
    max_correct_by_category: Mapping[str, int | str] | None = None,
    target_size: int | None = None,
    ask: bool = False,
    budget: float | None = None,
    replies: str | PathLike[str] | None = None,
    retry_gaps: bool = False,
) -> Derivation:
    """Writes a new release from another's stored votes, and returns its counts.

    It calls no model unless `ask` is set. Then the live members of `panel` that the release lacks vote, for at most
    `budget` US dollars, and their replies are kept in `replies` (by default data/replies/replies.sqlite).
    `retry_gaps` asks again what their servers failed on before.
    """
    from benchrefresh.release.contents import open_release
    from benchrefresh.release.deriving import derivation
    from benchrefresh.release.folder import release_folder
    from benchrefresh.release.writing import release as write

    refuse_single(answers=answers, only=only, without=without)
    if ask and panel is None:
        raise InputError("--ask needs --panel, with a file that lists the release's members and the new ones.")
    if not ask and (budget is not None or replies or retry_gaps):
        raise InputError("--budget, --replies and --retry-gaps go with --ask. Without it, no model is called.")
    request = derivation.DeriveRequest(
        panel=None if panel is None else Path(panel),
        answers=answers,
        only=only,
        without=without,
        rule=rule,
        max_correct=max_correct,
        max_correct_by_category=max_correct_by_category or {},
        target_size=target_size,
    )
    folder, spent = release_folder(release), (0, 0.0)
    parent = open_release(folder)
    derivation.check_output(folder, Path(output))  # before anything is spent
    if ask:
        from benchrefresh.release.deriving.account import Account

        account = Account(folder, replies, budget, retry_gaps=retry_gaps)
        account.keep_out_of(Path(output))
        derived, client = account.run(lambda client: derivation.derive(parent, request, client))
        derived.remarks.extend(client.warnings)
        spent = client.calls, client.usage.cost
    else:
        derived = derivation.derive(parent, request)
    result = Derivation(derived._replace(contents=write(derived.contents, Path(output))), *spent)
    for message in result.warnings:
        if message not in parent.manifest.warnings:
            warnings.warn(message, stacklevel=2)
    return result


def plan_derive(
    release: str | PathLike[str],
    *,
    panel: str | PathLike[str],
    only: Sequence[str] = (),
    without: Sequence[str] = (),
    budget: float | None = None,
    replies: str | PathLike[str] | None = None,
) -> "Plan":
    """The calls that `derive` would make with `ask`, and their cost. Calls no model."""
    from benchrefresh.release.contents import open_release
    from benchrefresh.release.deriving import derivation
    from benchrefresh.release.deriving.account import Account
    from benchrefresh.release.folder import release_folder

    folder, request = release_folder(release), derivation.DeriveRequest(panel=Path(panel), only=only, without=without)
    parent, account = open_release(folder), Account(folder, replies, budget)
    return account.plan(lambda tally: derivation.derive(parent, request, tally), "vote")


def diff(
    first: str | PathLike[str], second: str | PathLike[str], *, release: str | PathLike[str] | None = None
) -> dict[str, Any]:
    """Compares two releases, pilots, panel files or git revisions. Returns what `diff --json` prints."""
    from benchrefresh.release.deriving.comparing import compare

    return compare(fspath(first), fspath(second), None if release is None else Path(release)).record()


def analyse(release: str | PathLike[str]) -> dict[str, Any]:
    """Shows how a release's hard subset depends on its panel. Returns what `analyse --json` prints, and `items`."""
    from benchrefresh.release.contents import open_release
    from benchrefresh.release.panel_analysis import analysis_of

    return analysis_of(open_release(release))


def saturation(
    source: "Source",
    answers: "Answers",
    *,
    models: Sequence[str] = (),
    answer_format: "AnswerFormat | None" = None,
    error_rate: float | None = None,
    split: str | None = None,
    key_format: "KeyFormat | None" = None,
    encoding: str | None = None,
    columns: "ColumnMap | None" = None,
    show_progress: bool = False,
) -> dict[str, Any]:
    """Says whether a benchmark is due for a refresh. Returns what `saturation --json` prints.

    `error_rate` is its share of faulty items, if that is known.
    """
    from benchrefresh.api.sources import read_source
    from benchrefresh.common import progress
    from benchrefresh.release.panel_analysis import check_saturation
    from benchrefresh.scoring.answers.recorded import read_answers

    if error_rate is not None and not 0 <= error_rate < 1:
        raise InputError("error_rate: write a share from 0 to 1, such as 0.065.")
    settings = {"split": split, "key_format": key_format, "encoding": encoding, "columns": columns}
    items = read_source(source, show_progress=show_progress, **settings).items
    recorded = read_answers(answers, list(dict.fromkeys(models)) or None, answer_format)
    found = check_saturation(items, recorded, error_rate)
    with progress.shown() if show_progress else nullcontext():
        for note in recorded.notes:
            progress.warn(note) if show_progress else warnings.warn(note, stacklevel=2)
    return found


def refuse_single(**lists: Any) -> None:
    for name, value in lists.items():
        if isinstance(value, str | PathLike | Mapping) or hasattr(value, "shape"):
            raise TypeError(f"`{name}` takes a list, such as [{'table' if hasattr(value, 'shape') else repr(value)}]")
