"""OpenCompass's predictions and evalscope's reviews. Both hold a prompt, a reply and a key, but not the item."""

import re
from typing import Any

from benchrefresh.common.errors import InputError
from benchrefresh.common.items import LETTERS
from benchrefresh.scoring.answers.rows import AnswerRow, Choice, Exchange, letter_choice
from benchrefresh.scoring.logs.samples import Log, as_messages, mentions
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
    log = Log(file)
    run = log.content()
    for name, row in run.items() if isinstance(run, dict) else enumerate(run):
        prompt = row["origin_prompt"]
        if not isinstance(prompt, str):
            prompt = [
                {"role": _ROLES.get(each["role"], each["role"]), "content": each.get("prompt") or each.get("content")}
                for each in prompt
            ]
        _add(log, name, prompt, row["prediction"], row.get("gold"), None, "OpenCompass")
    return log


def read_evalscope(file: DataFile) -> Log | None:
    if file.path.suffix.lower() != ".jsonl" or not mentions(file.content, "sample_score"):
        return None
    log = Log(file)
    for review in log.content():
        score, prompt = review["sample_score"]["score"], review.get("messages") or review["input"]
        choice, mark = letter_choice(score.get("extracted_prediction")), next(iter(score["value"].values()), None)
        row = _add(log, review["index"], prompt, score["prediction"], review["target"], choice, "evalscope")
        row.scored_right = bool(mark) if mark in (0, 1) else None
    return log


def _add(log: Log, name: object, sent: Any, reply: Any, key: Any, choice: Choice | None, harness: str) -> AnswerRow:
    """Each harness writes a folder for a model, with a file for each task."""
    file, messages = log.file, as_messages(sent)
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
    options = [*listed.options[:-1], listed.options[-1].partition("\n")[0]]
    item = {"question": question, "options": options, "answer": LETTERS[key] if type(key) is int else unwrapped(key)}
    row = log.add(f"record {name}", file.path.stem, item, file.folder_name or file.path.stem, choice)
    row.protocol, row.exchange = harness, Exchange(messages, reply=reply)
    return row
