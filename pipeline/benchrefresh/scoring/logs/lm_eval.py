"""lm-evaluation-harness's samples_*.jsonl, and its results files that hold their samples."""

import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from benchrefresh.common.errors import InputError
from benchrefresh.common.items import LETTERS
from benchrefresh.models.calls import Message
from benchrefresh.scoring.answers.rows import Choice, Exchange, letter_choice
from benchrefresh.scoring.logs.samples import Log, as_messages, in_known_shape, mentions, parse
from benchrefresh.sources.formats.files import DataFile
from benchrefresh.sources.formats.records import BadRecord
from benchrefresh.sources.layout import fields as layout

_SAMPLES_FILE = re.compile(r"samples_(.+)_(\d{4}-\d\d-\d\dT[\d.-]+)")
_LISTED_OPTION = re.compile(r"^\(?([A-Z])[.):] (.*)$", re.MULTILINE)


def read_lm_eval(file: DataFile) -> Log | None:
    log = Log(file)
    if not mentions(file.content, "filtered_resps"):
        is_results = all(mentions(file.content, name) for name in ("results", "versions", "n-shot"))
        return log if is_results else None  # it is read with the samples beside it
    run, named = log.content(), _SAMPLES_FILE.fullmatch(file.path.stem)
    if isinstance(run, list):
        results = file.sibling(f"*_{named[2]}.json" if named else "results.json")
        samples = {named[1] if named else file.path.stem: run}
        run = parse(results, f"the results file beside {file.name}") if results else {}
        run["samples"] = samples
    model = _model(run) or file.folder_name.replace("__", "/")
    for task, samples in run["samples"].items():
        # Each document has a row for each filter. Older versions do not say which.
        firsts: dict[object, Any] = {}
        for place, sample in enumerate(samples):
            if sample.get("filter") == samples[0].get("filter"):
                firsts.setdefault((sample.get("doc_id", place), json.dumps(sample.get("doc"))), sample)
        if len(firsts) < len(samples):
            which = f": `{samples[0]['filter']}`" if "filter" in samples[0] else ""
            log.note(f"of each document's several filters, the first counts{which}.")
        for sample in firsts.values():
            with in_known_shape(f"{file.name}, document {sample.get('doc_id')}"):
                _add(log, sample, task, model, run)
    return log


def _model(run: dict[str, Any]) -> str:
    config = run.get("config") or {}
    arguments = config.get("model_args") or {}
    if isinstance(arguments, str):
        arguments = dict(pair.partition("=")[::2] for pair in arguments.split(","))
    given = (arguments.get(name) for name in ("peft", "pretrained", "model", "model_name"))
    name = str(run.get("model_name") or next(filter(None, given), None) or config.get("model") or "")
    if not name.startswith(("/", ".", "~")):
        return name
    # Members are published, and a path on someone's machine should not be. Checkpoints need their parent.
    parts = name.rstrip("/").split("/")
    return "/".join(parts[-2:]) if re.match(r"checkpoint|final|step|epoch", parts[-1]) else parts[-1]


def _add(log: Log, sample: dict[str, Any], task: str, model: str, run: dict[str, Any]) -> None:
    where = f"document {sample.get('doc_id')}"
    item = {name: value for name, value in sample["doc"].items() if name != "split"}
    try:
        options = [text.strip() for text in layout.read_options(layout.by_column(item))[0].values]
    except BadRecord:
        options = []
    arguments = sample.get("arguments") or []
    if isinstance(arguments, dict):
        arguments = [list(request.values()) for request in arguments.values()]
    replies = sample["filtered_resps"]
    messages = _messages(arguments[0][0]) if arguments else ()
    if isinstance(replies[0], list) and len(replies) > 1:
        metric = "acc_norm" if "acc_norm" in sample and "acc" not in sample else "acc"
        method = f"log-likelihood ({metric})"
        choice = _likeliest(replies, arguments, options, per_character=metric == "acc_norm")
        is_shared = isinstance(mark := sample.get(metric), float) and 0 < mark < 1  # among several right options
        if choice is None or is_shared:
            raise InputError(
                f"{log.file.name}, {where}: the task scored other options than the document lists, or has several "
                "right answers. Give the log of a task with one right option."
            )
        exchange = Exchange(messages, tuple(str(request[1]) for request in arguments))
    else:
        metric, method = "exact_match", f"generation (filter {sample.get('filter', 'none')})"
        prompt = messages[-1].content if messages else ""
        choice = _generated(sample, prompt, options)
        reply = _first_text(sample.get("resps") or (replies if choice is None else ()))
        exchange = Exchange(messages, reply=reply, order=_order_shown(prompt, options))
    # A task whose prompts hold their own shots says so in its metadata.
    metadata = ((run.get("configs") or {}).get(task) or {}).get("metadata") or {}
    shots = (run.get("n-shot") or {}).get(task)
    shots = shots or metadata.get("num_fewshot", shots)
    parts = ["lm-evaluation-harness", method, "shots not stated" if shots is None else f"{shots}-shot"]
    row = log.add(where, task, item, model, choice)
    row.protocol, row.exchange = ", ".join(parts + ["chat template"] * bool(run.get("chat_template"))), exchange
    row.scored_right = bool(sample[metric]) if sample.get(metric) in (0, 1) else None


def _first_text(nested: Any) -> str | None:
    while isinstance(nested, list) and nested:
        nested = nested[0]
    return nested if isinstance(nested, str) else None


def _messages(prompt: Any) -> tuple[Message, ...]:
    """For a chat API, the harness logs the messages as JSON inside a list."""
    text = _first_text(prompt) or ""
    if re.match(r'\[\{"(?:role|content)"', text):
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            return as_messages(json.loads(text))
    return as_messages(text)


def _likeliest(
    replies: Sequence[Any], arguments: Sequence[Any], options: list[str], *, per_character: bool
) -> Choice | None:
    """None where the texts scored are not the document's options."""
    if len(replies) == 2 * len(options):  # mutual information asks each option again with no question
        replies = replies[: len(options)]
    endings = [str(request[1]).strip() for request in arguments[: len(replies)]]
    scores = [float(reply[0]) for reply in replies]
    if any(map(math.isnan, scores)) or max(scores) == -math.inf:
        return "error"
    if per_character:
        scores = [score / max(len(ending), 1) for score, ending in zip(scores, endings, strict=True)]
    best = scores.index(max(scores))
    if not endings or endings == options:
        return best
    if all(letter_choice(ending) == place for place, ending in enumerate(endings)):
        return _as_logged(best, str(arguments[0][0]), options)
    if sorted(endings) == sorted(options):
        return options.index(endings[best])
    if not options:
        return "error"
    # A task may reword its options, but one that stands in another's place shows another list.
    is_moved = any(ending in options and ending != own for ending, own in zip(endings, options, strict=False))
    return best if len(scores) == len(options) and (not is_moved or len(set(endings)) == 1) else None


def _generated(sample: dict[str, Any], prompt: str, options: list[str]) -> Choice | None:
    reply = sample["filtered_resps"][0]
    reply = str(reply[0] if isinstance(reply, list) else reply).strip()
    place = letter_choice(reply)
    if place is None and reply in options:
        return options.index(reply)
    if place is None and sample.get("filter", "none") == "none" and "exact_match" not in sample and reply:
        return None
    if place is not None:
        return _as_logged(place, prompt, options)
    # An API that fails leaves an empty reply, which the harness scores as wrong.
    return "missing" if sample.get("resps") in ([[""]], [[None]]) else "unparsed"


def _as_logged(place: int, prompt: str, options: list[str]) -> int:
    """A task may list the options in its prompt in another order than its document has them."""
    order = _order_shown(prompt, options)
    return order[place] if place < len(order) else place


def _order_shown(prompt: str, options: list[str]) -> tuple[int, ...]:
    listed = _LISTED_OPTION.findall(prompt)[-len(options) :]
    shown = [text.strip() for _, text in listed]
    is_whole = [letter for letter, _ in listed] == list(LETTERS[: len(options)]) and sorted(shown) == sorted(options)
    return tuple(map(options.index, shown)) if is_whole and shown != options else ()
