"""The form that a reviewer fills in, in Argilla or a sheet, and the changes that it asks for."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from typing import NamedTuple

from benchrefresh.common.items import LETTERS, Action, Decision, Fault, Item
from benchrefresh.common.text import tidy, without_surrogates
from benchrefresh.common.wording import excerpt
from benchrefresh.review.ruling import Inapplicable, outcome
from benchrefresh.sources.options.arrangement import may_move

FIELDS = ("correct", "problem", "new_question", "new_options", "drop_options", "note")
NONE, UNSURE = "none", "cannot tell"
PROBLEMS: tuple[Fault, ...] = ("unclear_question", "unclear_options")
# What people type to say that a cell is empty. It must never become a question's text.
_FILLER = re.compile(r"[-–—./ ]*|n/?a|no|none|null|nan|ok|same|unchanged|no change", re.IGNORECASE)
_UNSURE = re.compile(r"\?+|can[ _]?(?:no|['’])?t[ _]tell|unsure", re.IGNORECASE)
_QUOTED = re.compile(r'"""(.*?)"""[ \t]*$', re.DOTALL | re.MULTILINE)
_USE_QUOTES = 'For a text with further lines or labels, write `C: """new text"""`.'
OPTION_LINE = re.compile(r"\s*(?:\(([A-Za-z])\)|([A-Za-z])\s*:|([A-Za-z])[.)](?=\s))\s*(.*)")


class BadAnswer(Exception):
    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"`{field}`: {problem}")


@dataclass(frozen=True)
class Change:
    action: Action
    option: str | None = None
    text: str | None = None


class FormAnswer(NamedTuple):
    changes: tuple[Change, ...]
    fault: Fault | None
    note: str | None


DROP_ITEM, CANNOT_TELL = (Change("drop_item"),), (Change("cannot_tell"),)


def read_form(item: Item, fields: Mapping[str, str]) -> FormAnswer:
    """In the letters of `item`."""
    given = {name: tidy(without_surrogates(fields.get(name, ""))) for name in FIELDS}
    given |= {name: "" for name in FIELDS if name != "correct" and _FILLER.fullmatch(given[name])}
    # Some programs save é as two characters, which would make an edit of every accent.
    if unicodedata.is_normalized("NFC", " ".join((item.question, *item.texts))):
        given = {name: unicodedata.normalize("NFC", text) for name, text in given.items()}
    problem = _problem(given["problem"])
    if not given["correct"] and not problem:
        raise BadAnswer("correct", f"it is empty. Write the letter of each correct option, `{NONE}` or `{UNSURE}`.")
    unsure = bool(_UNSURE.fullmatch(given["correct"]))
    if not unsure and _UNSURE.search(given["correct"]):
        raise BadAnswer("correct", f"it has both an answer and a doubt. Give letters, or `{UNSURE}` alone.")
    correct = [] if unsure or given["correct"].lower() == NONE else _options(item, "correct", given["correct"])
    drops = _options(item, "drop_options", given["drop_options"])
    edits = _edits(item, given["new_options"])
    question = given["new_question"] if given["new_question"] not in ("", item.question) else None
    note = given["note"] or None
    if both := [option for option in drops if option in edits]:
        raise BadAnswer("drop_options", f"{item.letter_of(both[0])} is also in `new_options`. Choose one.")
    edited = bool(drops or edits or question)
    if edited and not set(correct) - set(drops):
        raise BadAnswer("correct", "the edited item needs a correct option. Name one that you do not drop.")
    if unsure and not problem:
        return FormAnswer(CANNOT_TELL, None, note)
    if not correct or (problem and not edited):
        return FormAnswer(DROP_ITEM, problem or "none_correct", note)

    texts = {each.id: edits.get(each.id, each.text) for each in item.options if each.id not in drops}
    right = {texts[option] for option in correct if option in texts}
    fault = problem or _fault(item, correct, question, edited)
    if len(right) > 1 and texts.get(item.key) not in right:
        if edited:
            raise BadAnswer("correct", "several options would be correct. Drop or reword all but one.")
        return FormAnswer(DROP_ITEM, fault, note)
    key = item.key if texts.get(item.key) in right else next(option for option in texts if texts[option] in right)
    # Other correct options go, and so does every repeat of an option: either would leave two answers.
    firsts = {text: option for option, text in reversed(texts.items())}
    surplus = [
        option
        for option, text in texts.items()
        if option != key and option not in edits and (text in right or firsts[text] != option)
    ]
    if not edited and (len(texts) - len(surplus) < 2 or (surplus and not may_move(item))):
        return FormAnswer(DROP_ITEM, fault or "unclear_options", note)
    if others := [option for option in edits if option != key and texts[option] in right]:
        raise BadAnswer("new_options", f"{item.letter_of(others[0])} would be a second correct option. Drop it.")
    changes = (
        *([Change("change_key", key)] if key != item.key else []),
        *([Change("edit_question", text=question)] if question else []),
        *(Change("edit_option", option, edits[option]) for option in sorted(edits)),
        *(Change("drop_option", option) for option in sorted({*drops, *surplus})),
    )
    if changes:
        _check_can_be_applied(item, changes, "drop_options" if drops else "new_options")
    return FormAnswer(changes or (Change("accept", key),), fault or ("unclear_options" if surplus else None), note)


def describe(item: Item, changes: Sequence[Change | Decision]) -> str:
    """In the letters of `item`."""

    def in_words(change: Change | Decision) -> str:
        letter = change.option and item.letter_of(change.option)
        return {
            "accept": f"accept, with key {letter}",
            "change_key": f"change the key to {letter}",
            "drop_option": f"drop {letter}",
            "edit_option": f"reword {letter} as “{change.text}”",
            "edit_question": f"reword the question as “{change.text}”",
            "drop_item": "drop the item",
            "cannot_tell": UNSURE,
            "reopen": "take the decision back",
        }[change.action]

    return "; ".join(map(in_words, changes))


def _fault(item: Item, correct: Sequence[str], question: str | None, edited: bool) -> Fault | None:
    right = {each.text for each in item.options if each.id in correct}
    if len(right) > 1:
        return "several_correct"
    if item.key_text not in right:
        return "wrong_key"
    return "unclear_question" if question else "unclear_options" if edited else None


def _problem(text: str) -> Fault | None:
    name = "_".join(re.findall(r"[^\W_]+", text.lower()))
    found = next((problem for problem in PROBLEMS if problem == name), None)
    if text and not found:
        raise BadAnswer("problem", f"{excerpt(text)} is not {' or '.join(PROBLEMS)}. Write one, or leave it empty.")
    return found


def _options(item: Item, field: str, text: str) -> list[str]:
    letters = [word for word in re.split(r"[\s,;.&+()]+", text.upper()) if word not in ("", "AND")]
    if text and not letters:
        letters = [text]
    return list(dict.fromkeys(_option(item, field, letter) for letter in letters))


def _option(item: Item, field: str, letter: str) -> str:
    by_letter = dict(zip(LETTERS, item.options, strict=False))
    if letter not in by_letter:
        advice = f"Write letters from A to {LETTERS[len(by_letter) - 1]}, with commas between"
        alone = f", or `{NONE}` alone" if field == "correct" else ""
        raise BadAnswer(field, f"{excerpt(letter)} is not an option. {advice}{alone}.")
    return by_letter[letter].id


def _edits(item: Item, text: str) -> dict[str, str]:
    edits: dict[str, str] = {}
    while text.strip():
        line, _, text = text.lstrip().partition("\n")
        if not (match := OPTION_LINE.fullmatch(line)):
            raise BadAnswer("new_options", f"cannot read {excerpt(line)}. Write each as `C: new text`. {_USE_QUOTES}")
        letter = _letter_in(match)
        if (option := _option(item, "new_options", letter)) in edits:
            raise BadAnswer("new_options", f"{letter} is there twice. Keep one. {_USE_QUOTES}")
        new, text = _one_edit(item, letter, f"{match[4]}\n{text}")
        if not new.strip():
            raise BadAnswer("new_options", f"cannot read {excerpt(line)}. Write its new text after the letter.")
        edits[option] = new.strip()
    return {option: new for option, new in edits.items() if new != item.texts[item.index_of(option)]}


def _one_edit(item: Item, letter: str, text: str) -> tuple[str, str]:
    """The new text of one option, and what follows it. What the option has already, it may keep: lines and labels."""
    if quoted := _QUOTED.match(text):
        return quoted[1], text[quoted.end() :]
    old = item.texts[LETTERS.index(letter)]
    own = Counter(_letter_in(match) for line in old.split("\n")[1:] if (match := OPTION_LINE.fullmatch(line)))
    lines, count = text.split("\n"), 1
    for line in lines[1:] if "\n" in old else ():
        if (match := OPTION_LINE.fullmatch(line)) and _letter_in(match) in LETTERS[: len(item.options)]:
            if not own[_letter_in(match)]:
                break
            own[_letter_in(match)] -= 1
        count += 1
    new = "\n".join(lines[:count])
    for other in re.findall(rf"[;,] *([A-{LETTERS[len(item.options) - 1]}]):\s", new):
        if other != letter and f"{other}:" not in old:
            problem = f"{other} seems to start in {letter}'s line. Give each its own line."
            raise BadAnswer("new_options", f"{problem} {_USE_QUOTES}")
    return new, "\n".join(lines[count:])


def _letter_in(line: re.Match[str]) -> str:
    return (line[1] or line[2] or line[3]).upper()


def _check_can_be_applied(item: Item, changes: Sequence[Change], field: str) -> None:
    """A decision that cannot be applied would stop every later run."""
    blank = Decision("", "", item.source_id, item.content_hash, "accept", "", datetime.now(UTC))
    try:
        outcome(item, [replace(blank, **asdict(change)) for change in changes])
    except Inapplicable as error:
        raise BadAnswer(field, f"these changes {error.problem}") from None
