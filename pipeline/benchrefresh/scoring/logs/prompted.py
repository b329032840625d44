"""OpenCompass's predictions and evalscope's reviews. Both hold a prompt, a reply and a key, but not the item."""

import re
from typing import Any

from benchrefresh.common.errors import InputError
from benchrefresh.common.items import LETTERS
from benchrefresh.models.calls import Message
from benchrefresh.scoring.answers.cells import letter_choice
from benchrefresh.scoring.logs.samples import Exchange, Log, Sample, as_messages, json_lines, mentions, parse
from benchrefresh.sources.formats.files import DataFile
from benchrefresh.sources.layout.fields import unwrapped
from benchrefresh.sources.layout.labels import inline_options

_FIRST_OPTION = re.compile(r"^\(?A[).:] ", re.MULTILINE)
_BEFORE_THE_QUESTION = re.compile(
    r"(?s).*(?:(?:^|\n)(?:Question|Q|问题|题目) ?[:：]|\n(?:Answer|A|答案) ?[:：] ?\(?[A-Z]\)?\n"
    r"|(?:multiple.choice questions?|ANSWER: )[^\n]*\n\n)"
)
_ROLES = {"HUMAN": "user", "BOT": "assistant"}


def read_opencompass(file: DataFile) -> Log | None:
    if not (mentions(file.content, "origin_prompt") and mentions(file.content, "prediction")):
        return None
    log = Log()
    run = json_lines(file, log) if file.path.suffix.lower() == ".jsonl" else parse(file.content, file.name)
    for name, row in run.items() if isinstance(run, dict) else enumerate(run):
        prompt = row["origin_prompt"]
        if not isinstance(prompt, str):
            prompt = [
                {"role": _ROLES.get(each["role"], each["role"]), "content": each.get("prompt") or each.get("content")}
                for each in prompt
            ]
        log.samples.append(_sample(file, name, "OpenCompass", as_messages(prompt), row["prediction"], row.get("gold")))
    return log


def read_evalscope(file: DataFile) -> Log | None:
    if file.path.suffix.lower() != ".jsonl" or not mentions(file.content, "sample_score"):
        return None
    log = Log()
    for row in json_lines(file, log):
        score = row["sample_score"]["score"]
        messages = as_messages(row.get("messages") or row["input"])
        sample = _sample(file, row["index"], "evalscope", messages, score["prediction"], row["target"])
        mark = next(iter(score["value"].values()), None)
        choice = letter_choice(score.get("extracted_prediction"))
        log.samples.append(sample._replace(choice=choice, scored_right=bool(mark) if mark in (0, 1) else None))
    return log


def _sample(file: DataFile, name: object, harness: str, messages: tuple[Message, ...], reply: Any, key: Any) -> Sample:
    """Each harness writes a folder for a model, with a file for each task."""
    prompt = [each.content for each in messages if each.role == "user"][-1]
    *earlier, start = [0, *(match.start() for match in _FIRST_OPTION.finditer(prompt))]
    since = earlier[-1] if earlier else 0  # the options of the last shot
    lead = _BEFORE_THE_QUESTION.match(prompt, since, start)
    question = prompt[lead.end() if lead else since : start].removesuffix("Options:\n").strip()
    listed = inline_options(f"?\n{prompt[start:]}") if start else None
    if not listed or not isinstance(reply := unwrapped(reply), str):
        raise InputError(
            f"{file.name}, record {name}: its prompt lists no options on lines from A on, or its reply is not one "
            "text. Give the log of a multiple-choice task that generated replies, or a table of answers."
        )
    options = [
        text.partition("\n")[0] if place == len(listed.options) else text
        for place, text in enumerate(listed.options, 1)
    ]
    item = {"question": question, "options": options, "answer": LETTERS[key] if type(key) is int else unwrapped(key)}
    model = file.folder_name or file.path.stem
    return Sample(f"record {name}", file.path.stem, item, model, harness, None, None, Exchange(messages, reply=reply))
