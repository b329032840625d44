"""HELM's scenario_state.json."""

import re
from typing import Any

from benchrefresh.common.errors import InputError
from benchrefresh.common.items import LETTERS
from benchrefresh.common.wording import counted
from benchrefresh.models.calls import Finish
from benchrefresh.models.providers.errors import finish_of
from benchrefresh.scoring.answers.rows import Choice, Exchange
from benchrefresh.scoring.logs.samples import FEW_TOKENS, Log, as_messages, mentions, parse
from benchrefresh.sources.formats.files import DataFile


def read_helm(file: DataFile) -> Log | None:
    if not mentions(file.content, "request_states"):
        return None
    run = parse(file.content, file.name)
    spec = run["adapter_spec"]
    method = spec["method"]
    if not method.startswith("multiple_choice_joint"):
        raise InputError(
            f"{file.name}: HELM's method `{method}` records no chosen option. Give a run with "
            "multiple_choice_joint, or a table of answers."
        )
    protocol = f"HELM, {method}, {spec.get('max_train_instances', 0)}-shot"
    about = re.search(r"\(with answers\) about ([^.\n]+)\.", spec.get("instructions", ""))
    subject = about[1].replace(" ", "_") if about else ""
    log, marks = Log(file), _marks(file)
    for number, state in enumerate(run["request_states"]):
        instance = state["instance"]
        if instance.get("perturbation") or state.get("train_trial_index"):
            continue
        options = [reference["output"]["text"] for reference in instance["references"]]
        right = [LETTERS[place] for place, each in enumerate(instance["references"]) if "correct" in each["tags"]]
        item = {"id": instance.get("id"), "question": instance["input"]["text"], "options": options, "answer": right}
        item |= {"split": instance.get("split"), "subject": subject}
        row = log.add(f"request {number}", subject, item, spec["model"], _choice(state, options, spec))
        row.protocol, row.scored_right, row.exchange = protocol, marks.get(item["id"]), _exchange(state, options)
    if left_out := len(run["request_states"]) - len(log.rows):
        log.notes.append(f"{file.path}: left out {counted(left_out, 'request')} of perturbed items or later trials.")
    return log


def _marks(file: DataFile) -> dict[str | None, bool]:
    """HELM's own, by instance."""
    content = file.sibling("per_instance_stats.json")
    return {
        row["instance_id"]: bool(stat["mean"])
        for row in (parse(content, f"the statistics beside {file.name}") if content else ())
        for stat in row["stats"]
        if stat["name"]["name"] == "exact_match" and stat.get("mean") in (0, 1)
        if not (row.get("train_trial_index") or row.get("perturbation") or stat["name"].get("perturbation"))
    }


def _exchange(state: dict[str, Any], options: list[str]) -> Exchange:
    request, result = state.get("request") or {}, state.get("result") or {}
    completion = ((result.get("success") and result.get("completions")) or [{}])[0]
    shown = list((state.get("output_mapping") or {}).values())
    return Exchange(
        as_messages(request.get("prompt") or ()),
        reply=completion.get("text"),
        order=tuple(map(options.index, shown)) if shown != options and sorted(shown) == sorted(options) else (),
        cut_off=_finish(completion) == "length" and request.get("max_tokens", 0) > FEW_TOKENS,
    )


def _choice(state: dict[str, Any], options: list[str], spec: dict[str, Any]) -> Choice | None:
    result = state.get("result") or {}
    if not result.get("success") or not result.get("completions"):
        return "error"
    completion = result["completions"][0]
    text, pattern = completion["text"].strip(), spec.get("output_mapping_pattern")
    reasons = spec["method"].endswith("chain_of_thought")
    # The labels that the model saw, which need not follow the order of the references.
    shown = state.get("output_mapping") or dict(zip(LETTERS, options, strict=False))
    found = re.search(pattern, text) if pattern else None
    if (label := found[min(len(found.groups()), 1)] if found else text) in shown:
        return list(shown).index(label) if list(shown.values()) == options else options.index(shown[label])
    if _finish(completion) == "length" and (reasons or not text):
        return "truncated"
    if text:
        return None if reasons else "unparsed"
    return "refused" if _finish(completion) == "refused" else "missing"


def _finish(completion: dict[str, Any]) -> Finish:
    return finish_of((completion.get("finish_reason") or {}).get("reason"))
