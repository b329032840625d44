"""Measuring models on a release, scoring replies that exist, and checking another harness."""

import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from benchrefresh.api.panels import refuse_single
from benchrefresh.common import progress
from benchrefresh.common.errors import InputError
from benchrefresh.common.files import Output, csv_bytes
from benchrefresh.common.settings.loading import problems
from benchrefresh.common.settings.panel import AnswerFormat
from benchrefresh.common.settings.source import KeyFormat, SourceSettings
from benchrefresh.evaluation.exam import Exam
from benchrefresh.evaluation.examining import Examination, Model
from benchrefresh.evaluation.outline import check_result_file, result_file
from benchrefresh.evaluation.rescoring import Scored, rescored_results, score_alone, score_on
from benchrefresh.evaluation.results import Results
from benchrefresh.models.dry_run import Plan
from benchrefresh.panel.project import PARAMS, REPLIES
from benchrefresh.release.deriving.account import Account
from benchrefresh.release.folder import release_folder
from benchrefresh.scoring.answers.reading import IN_MEMORY, Answers, TableSettings, read_rows
from benchrefresh.scoring.protocols.reader import Reader

if TYPE_CHECKING:
    from benchrefresh.release.conformance.checking import Conformance

Place = str | PathLike[str]


def evaluate(
    release: Place,
    models: Sequence[Model] = (),
    *,
    models_file: Place | None = None,
    protocols: Sequence[str] = (),
    matcher: Model | None = None,
    source: bool = False,
    limit: int | None = None,
    sensitivity: int | None = None,
    replies: Place | None = None,
    budget: float | None = None,
    retry_gaps: bool = False,
    results: Place | None = None,
    outputs: Sequence[Place] = (),
    show_progress: bool = False,
) -> Results:
    """Measures models on a release, which is a folder or OWNER/NAME@VERSION. Stored replies are not bought again.

    A model is a name such as "openai/NAME", or a mapping with the keys of a panel's member. `source` also asks
    with the source's options, for each model's drop. The protocol "open" asks without options, and `matcher` is
    the model that decides the answers that rules cannot. Each of `outputs` is a .md, .html, .csv or .json file.

    With `results`, a JSON file of an earlier evaluation, no model is asked: its answers are scored again on the
    items that carry over.
    """
    refuse_single(models=models, protocols=protocols, outputs=outputs)
    folder = release_folder(release)
    for each in outputs:
        check_result_file(Path(each), folder)
        if results is not None and Path(each).resolve() == Path(results).resolve():
            raise InputError(f"{each} holds the results to score again. Name another output file.")
    files = [Output(each, "evaluate") for each in outputs]
    if results is not None:
        if models or models_file or protocols or matcher or source or limit or sensitivity:
            raise InputError("--results asks no model, and scores what the file holds. Leave out what else to ask.")
        found = rescored_results(Path(results), Exam.read(folder))
    else:
        from benchrefresh.stages.runner.summary import spend_text

        work = Examination(folder, models, models_file, protocols, matcher, source, limit, sensitivity)
        account = Account(folder, replies, budget, retry_gaps=retry_gaps)
        with progress.shown() if show_progress else nullcontext():
            found, client = account.run(work)
            progress.say(f"New in {account.store}: {spend_text(client.usage)}.")
    for file in files:
        file.write(result_file(found, file.path.suffix.lower()))
    return found


def plan_evaluation(
    release: Place,
    models: Sequence[Model] = (),
    *,
    models_file: Place | None = None,
    protocols: Sequence[str] = (),
    matcher: Model | None = None,
    source: bool = False,
    limit: int | None = None,
    sensitivity: int | None = None,
    replies: Place | None = None,
    budget: float | None = None,
    retry_gaps: bool = False,
) -> Plan:
    """The calls that `evaluate` would make with these arguments, and their cost. Calls no model."""
    refuse_single(models=models, protocols=protocols)
    folder = release_folder(release)
    work = Examination(folder, models, models_file, protocols, matcher, source, limit, sensitivity)
    return Account(folder, replies, budget, retry_gaps=retry_gaps).plan(work)


def score(
    log: Answers,
    *,
    model: str | None = None,
    reader: Reader | None = None,
    guess: bool = False,
    release: Place | None = None,
    given_on: Place | None = None,
    output: Place | None = None,
    answer_format: AnswerFormat | None = None,
    key_format: KeyFormat | None = None,
    columns: Mapping[str, str | int | list[str | int]] | None = None,
    encoding: str | None = None,
    split: str | None = None,
) -> Scored:
    """Scores one model's replies or answers, and calls no model.

    `log` is whatever a panel takes as `answers`, a DataFrame or a Dataset, or a project folder, for a member's stored
    replies. It is scored by its own keys, or with `release` by that release's, on the items that carry over.
    `given_on` names the older release that bare ids and letters are for. `output` is a CSV file of the letters read.
    """
    path = Path(log) if isinstance(log, str | PathLike) else None
    root = _project_of(path) if path else None
    file = None if output is None else Output(output, "score")
    if given_on is not None and release is None:
        raise InputError("--given-on names an older version of a --release. Add that, or leave it out.")
    if root and release is not None:
        raise InputError(f"{log}: is a project. To measure its members on a release, use `evaluate` in that folder.")
    if root:
        from benchrefresh.stages.runner.stored_replies import score_stored

        scored = score_stored(root, model, reader)
    else:
        given = {"key_format": key_format, "encoding": encoding, "columns": columns and dict(columns), "split": split}
        try:
            settings = SourceSettings.model_validate({"path": str(path or IN_MEMORY), **given})
        except ValidationError as error:
            raise InputError("\n".join(problems(error))) from None
        found = read_rows(log, TableSettings([model] if model else None, answer_format, encoding, settings.columns))
        exam, earlier = (None if each is None else Exam.read(release_folder(each)) for each in (release, given_on))
        scored = score_on(found, reader, exam, earlier) if exam else score_alone(found, reader, settings)
    if file:
        rows = ((each.item.source_id, each.letter) for each in scored.readings)
        file.write(csv_bytes(("source_id", "answer"), rows))
    return replace(scored, guess=guess)


def check_conformance(
    release: Place, output: "Answers | None" = None, *, protocol: str | None = None, port: int = 8642
) -> "Conformance":
    """Checks another harness against a release's conformance kit, under `protocol` or the release's standard one.

    `output` is what the harness made of the kit: its log, a table's file, a DataFrame or a Dataset. Without one, this
    plays the kit's model on 127.0.0.1 until it is interrupted, and checks the requests that came.
    """
    from benchrefresh.release.conformance.checking import check, read_output
    from benchrefresh.release.conformance.kit import Reference
    from benchrefresh.release.conformance.server import MODEL, CannedModel, serving

    folder = release_folder(release)
    reference = Reference.read(folder, protocol)
    if output is not None:
        return check(reference, read_output(output, reference))
    with serving(model := CannedModel(reference), port) as address, suppress(KeyboardInterrupt):
        print(
            f"Serving the model `{MODEL}` at {address}\nRun your harness on the items in "
            f"{folder / 'conformance' / 'items.jsonl'}, then press Ctrl-C for the result.",
            file=sys.stderr,
        )
        while True:
            time.sleep(1)
    return check(reference, model.observed)


def _project_of(path: Path) -> Path | None:
    """A project's stored replies may be named by its folder, or by the store's."""
    whole = path.absolute()
    for root in (whole, *whole.parents[:3]):
        if (root / PARAMS).is_file() and whole in (root, root / REPLIES, (root / REPLIES).parent):
            return root
    return None
