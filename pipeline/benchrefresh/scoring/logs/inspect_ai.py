"""Inspect's logs, as .json and as .eval."""

import re
from typing import Any

from benchrefresh.common.errors import InputError
from benchrefresh.common.wording import counted
from benchrefresh.scoring.answers.rows import Choice, Exchange, letter_choice
from benchrefresh.scoring.logs.samples import FEW_TOKENS, Log, as_messages, mentions, parse
from benchrefresh.sources.formats.archives import Allowance, unzip
from benchrefresh.sources.formats.files import DataFile

_ATTACHMENT = "attachment://"
_CUT_OFF = ("max_tokens", "model_length")


def read_inspect(file: DataFile) -> Log | None:
    if file.path.suffix.lower() == ".eval":
        run = _unpack(file)
    elif mentions(file.content[:2000], "eval") and mentions(file.content, "plan") and file.path.suffix == ".json":
        run = parse(file.content, file.name)
        if not isinstance(run, dict) or not isinstance(run.get("eval"), dict):
            return None
    else:
        return None
    model, task = run["eval"]["model"], run["eval"]["task"].rpartition("/")[2]
    samples = run.get("samples") or []
    if not any(sample.get("choices") for sample in samples):
        raise InputError(f"{file.name}: this Inspect log has no multiple-choice samples. Give one that logged them.")
    settings = _settings(run)
    effort = settings.get("reasoning_effort") or settings.get("reasoning_tokens") or settings.get("effort")
    variant = f"reasoning {effort}" if effort else ""
    solvers = " + ".join(step["solver"] for step in (run.get("plan") or {}).get("steps") or ())
    shots = next((settings[name] for name in ("fewshot", "few_shot", "shots") if name in settings), None)
    method = [f"{shots}-shot" * (type(shots) is int), "chain of thought" * bool(settings.get("cot"))]
    protocol = ", ".join(filter(None, ["Inspect", task, solvers, *method, variant]))
    log = Log(file)
    for sample in samples:
        if sample.get("epoch", 1) == 1:
            options = [_resolved(text, sample) for text in sample.get("choices") or ()]
            item = {"id": sample["id"], "question": _question(sample), "options": options, "answer": sample["target"]}
            item["subject"] = (sample.get("metadata") or {}).get("subject")
            choice, verdict = _outcome(sample)
            row = log.add(f"sample {sample['id']}", task, item, model, choice)
            row.protocol, row.variant, row.scored_right = protocol, variant, verdict
            row.exchange = _exchange(sample, settings.get("max_tokens"))
    if later := len(samples) - len(log.rows):
        log.note(f"the first epoch counts; left out {counted(later, 'later sample')}.")
    if run.get("status") != "success":
        log.note("the run did not finish, so some answers may be missing.")
    return log


def _unpack(file: DataFile) -> dict[str, Any]:
    members = unzip(file.content, file.name, Allowance(file.name, len(file.content)))
    run: dict[str, Any] = parse(members.get("header.json") or members["_journal/start.json"], file.name)
    samples = [
        parse(content, f"{file.name}/{name}") | {"events": None}  # by far the largest part, and not needed
        for name, content in members.items()
        if re.fullmatch(r"samples/.*\.json", name)
    ]
    # Samples are stored as they finish, which differs from run to run.
    return run | {"samples": sorted(samples, key=lambda sample: (len(str(sample["id"])), str(sample["id"])))}


def _settings(run: dict[str, Any]) -> dict[str, Any]:
    """Each of these places overrides those before it."""
    plan = run.get("plan") or {}
    places = [run["eval"].get("model_generate_config"), plan.get("config"), run["eval"].get("task_args")]
    places += [step.get("params") for step in plan.get("steps") or ()]
    return {name: value for place in places for name, value in (place or {}).items() if value is not None}


def _resolved(text: Any, sample: dict[str, Any]) -> str:
    if isinstance(text, list):
        return "\n".join(_resolved(part["text"], sample) for part in text if part.get("type") == "text")
    return str(sample["attachments"][text.removeprefix(_ATTACHMENT)] if text.startswith(_ATTACHMENT) else text)


def _question(sample: dict[str, Any]) -> str:
    given = sample["input"]
    if isinstance(given, list):
        given = [message["content"] for message in given if message.get("role") == "user"][-1]
    return _resolved(given, sample)


def _exchange(sample: dict[str, Any], budget: int | None) -> Exchange:
    """Where the solver shuffled the options, Inspect has rewritten the prompt and the reply in the logged order."""
    messages = [
        each | {"content": _resolved(each.get("content") or "", sample)} for each in sample.get("messages") or ()
    ]
    outputs = (sample.get("output") or {}).get("choices")
    if not outputs or sample.get("error"):
        return Exchange(as_messages(messages))
    sent = messages[:-1] if messages and messages[-1]["role"] == "assistant" else messages
    reply = _resolved(outputs[0]["message"]["content"] or "", sample)
    cut_off = outputs[0].get("stop_reason") in _CUT_OFF and not (budget and budget <= FEW_TOKENS)
    return Exchange(as_messages(sent), reply=reply, cut_off=cut_off)


def _outcome(sample: dict[str, Any]) -> tuple[Choice | None, bool | None]:
    outputs = (sample.get("output") or {}).get("choices") or []
    scores = sample.get("scores") or {}
    score = scores.get("choice") or next(iter(scores.values()), None) or {}
    if sample.get("error") or (sample.get("output") or {}).get("error") or not (outputs or score):
        return "error", None
    verdict = {"C": True, "I": False}.get(str(score.get("value")))
    # The scorer's letter is in the order of `choices`, also where the solver shuffled them.
    if (place := letter_choice(score.get("answer"))) is not None:
        return place, verdict
    stop = outputs[0].get("stop_reason") if outputs else None
    if stop in _CUT_OFF:
        return "truncated", None
    if stop == "content_filter":
        return "refused", verdict
    return "unparsed" if score else None, verdict
