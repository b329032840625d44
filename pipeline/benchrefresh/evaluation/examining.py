"""Measures every model under every protocol."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError, model_validator

from benchrefresh.common.errors import InputError
from benchrefresh.common.items import Item
from benchrefresh.common.settings.loading import Settings, load_settings, problems
from benchrefresh.common.settings.panel import OWN_PROTOCOLS, LiveMember, Panel
from benchrefresh.evaluation.cells import Sheet, make_cell
from benchrefresh.evaluation.comparisons import Drop
from benchrefresh.evaluation.exam import Exam, drawn
from benchrefresh.evaluation.results import Results, Unable
from benchrefresh.evaluation.sensitivity import SensitivityStudy
from benchrefresh.models.client import Client
from benchrefresh.scoring.marking import without_options
from benchrefresh.scoring.protocols.definitions import OPEN, PROTOCOLS, SECOND_READINGS
from benchrefresh.scoring.protocols.files import SUFFIXES, protocol_named, protocols_with, read_protocol
from benchrefresh.scoring.protocols.measurement import Measurement
from benchrefresh.scoring.protocols.measuring import EvaluationJob, measure
from benchrefresh.scoring.protocols.members import open_protocol, why_unable, with_own_settings
from benchrefresh.scoring.protocols.protocol import Protocol
from benchrefresh.sources.options.arrangement import may_move
from benchrefresh.sources.options.references import with_recurrence

Model = str | Mapping[str, Any]  # a name, or the keys of a panel's member


class ModelsFile(Settings):
    """A panel file is one too, and then its other keys and its recorded members are passed over."""

    members: list[LiveMember] = Field(min_length=1)

    @model_validator(mode="wrap")
    @classmethod
    def _accept_a_panel(cls, given: Any, validate: Any) -> Any:
        if isinstance(given, Mapping) and isinstance(members := given.get("members"), list):
            given = {key: value for key, value in given.items() if key not in Panel.model_fields}
            given["members"] = [each for each in members if not (isinstance(each, Mapping) and "answers" in each)]
            if members and not given["members"]:
                raise ValueError("its members are all recorded answers, which cannot be asked. Add a `model`.")
        return validate(given)


def read_models(given: Sequence[Model], file: Path | None) -> list[LiveMember]:
    entries = [{"model": each} if isinstance(each, str) else dict(each) for each in given]
    try:
        models = [LiveMember.model_validate(each) for place, each in enumerate(entries) if each not in entries[:place]]
    except ValidationError as error:
        raise InputError("\n".join(f"--{problem}" for problem in problems(error))) from None
    models += load_settings(file, ModelsFile).members if file else []
    if not models:
        raise InputError("name the models to measure, with --model openai/NAME or --models FILE.")
    for label, count in Counter(model.label for model in models).items():
        if count > 1:
            raise InputError(f"{file or 'models'}: {count} models are called `{label}`. Give each its own `name`.")
    return models


def choose_protocols(
    given: Sequence[str], measurement: Measurement, matcher: LiveMember | None = None
) -> list[Protocol]:
    """The standard one first, `open` last. A name is the release's own, else built in, else a file in ./protocols."""
    if OPEN.name in given:  # its drop needs the same items with their options
        others = [name for name in given if name != OPEN.name] or ["chat"]
        return [*choose_protocols(others, measurement), open_protocol(matcher)]
    if matcher:
        raise InputError("--matcher decides open answers. Add --protocol open, or leave it out.")
    chosen: dict[str, Protocol] = {}
    known = {**PROTOCOLS, **measurement.protocols}
    for name in given or [measurement.standard]:
        if Path(name).suffix.lower() in SUFFIXES:
            protocol = read_protocol(Path(name))
        else:
            protocol = known.get(name) or protocol_named(name, protocols_with(Path(OWN_PROTOCOLS)) | known)
        if known.setdefault(protocol.name, protocol).hash != protocol.hash:
            raise InputError(f"{name}: `{protocol.name}` already names another protocol here. Rename the file.")
        chosen[protocol.name] = protocol
        if second := SECOND_READINGS.get(protocol.name):
            chosen[second] = known[second]
    return sorted(chosen.values(), key=lambda protocol: protocol.name != measurement.standard)


class Examination:
    """Takes the arguments of `evaluate`, and is then called with a client."""

    def __init__(
        self,
        folder: Path,
        models: Sequence[Model],
        models_file: str | PathLike[str] | None,
        protocols: Sequence[str],
        matcher: Model | None,
        source: bool,
        limit: int | None,
        sensitivity: int | None,
    ) -> None:
        if any(count is not None and count < 1 for count in (limit, sensitivity)):
            raise InputError("`limit` and `sensitivity` count items. Give 1 or more, or None.")
        self.source, self.sensitivity_items = source, sensitivity
        self.models, exam = read_models(models, Path(models_file) if models_file else None), Exam.read(folder)
        self.matcher = read_models([matcher], None)[0] if matcher else None
        if list(protocols) == ["open"] and exam.standing_alone:  # the other items would be paid for to no purpose
            exam = replace(exam, items=[item for item in exam.items if item.source_id in exam.standing_alone])
        self.exam = exam.limited(limit)
        self.protocols = choose_protocols(protocols, exam.measurement, self.matcher)

    def __call__(self, client: Client) -> Results:
        exam = self.exam
        able, unable = self._entrants()
        originals = [item.original for item in exam.items if len(item.original.options) > 1]  # not the open answers
        if (self.source or self.sensitivity_items) and not originals:
            flag = "--source" if self.source else "--sensitivity"
            raise InputError(f"{flag} compares with the source's options, and these items had none. Leave it out.")
        studies = self._studies(self.sensitivity_items) if self.sensitivity_items else []
        jobs = [
            EvaluationJob(model.label, model, with_own_settings(model, protocol), items)
            for model, protocol in able
            for items in self._versions(protocol, originals)
        ]
        jobs += [job for study in studies for job in study.jobs()]

        measured = iter(measure(jobs, exam.measurement.held_out, client, self.matcher))
        graded, drops, notes = [], [], []
        for model, protocol in able:
            graded.append(make_cell(model, protocol, released := next(measured), exam))
            notes += released.notes()
            if self.source and protocol.reader != "open":
                drops.append(Drop.of(*graded[-1], Sheet.of(source := next(measured), exam.subsets)))
                notes += source.notes()
        sensitivity = [study.result(measured, exam.subsets) for study in studies]
        return Results.of(exam, graded, notes, drops=drops, unable=unable, sensitivity=sensitivity)

    def _versions(self, protocol: Protocol, originals: list[Item]) -> list[list[Item]]:
        if protocol.reader != "open":
            return [self.exam.items, originals] if self.source else [self.exam.items]
        if not (alone := [item for item in self.exam.items if item.source_id in self.exam.standing_alone]):
            raise InputError("none of these items can be asked without its options. Leave out --protocol open.")
        return [list(map(without_options, alone))]

    def _studies(self, count: int) -> list[SensitivityStudy]:
        items = drawn([item for item in self.exam.items if len(item.original.options) > 1], count)
        # Which options speak of the others shows only in the source as a whole.
        marked = with_recurrence([item.original for item in self.exam.items])
        fixed = {item.source_id for item in marked if not may_move(item)}
        first = self.protocols[0]
        return [SensitivityStudy(model, first, items, fixed) for model in self.models]

    def _entrants(self) -> tuple[list[tuple[LiveMember, Protocol]], list[Unable]]:
        held_out = self.exam.measurement.held_out
        able, unable = [], []
        for protocol in self.protocols:
            for model in self.models:
                if reason := why_unable(model, with_own_settings(model, protocol)) or held_out.problem_with(protocol):
                    unable.append(Unable(model.label, protocol.name, reason))
                else:
                    able.append((model, protocol))
        if not able:
            raise InputError(f"{unable[0].model}: {unable[0].reason} Or choose another --protocol, such as chat.")
        return able, unable
