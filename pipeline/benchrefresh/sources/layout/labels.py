"""Option labels such as "(A)", "b." and "①": before each option, or in a question that lists its options."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from benchrefresh.common.items import LETTERS

REPEATS_TRIED = 3
CYRILLIC = "абвгде"
LETTER_RUNS = (LETTERS, LETTERS.lower(), CYRILLIC, CYRILLIC.upper())
_OTHER_RUNS = ("αβγδε", "アイウエオ", "甲乙丙丁戊", "가나다라마", "أبجده", "אבגדה", "कखगघङ", "กขคงจ")
_NUMBERS = [str(number) for number in range(1, len(LETTERS) + 1)]
_CIRCLED = "①-⑳Ⓐ-ⓩ"
_OPEN, _CLOSE = r"[(（\[【]", r"[)）\]】]"
_START = r"(?:[（【]|(?<![A-Za-z0-9(\[])(?<![A-Z]\.)[(\[]?)"  # not inside a word, P(A) or U.S.A.
_AFTER = r"[)）\]】.．、:：]"

_PREFIX = re.compile(
    rf"\s*(?:{_OPEN}\s*(\w{{1,2}})\s*{_CLOSE}(?:[.:](?=\s))?|([{_CIRCLED}])|(\w{{1,2}})\s*[)）、．：]"
    r"|(\w{1,2})[.:](?=\s|[^\x00-\x7f])|([^\W\d_])\s*[.:](?:\)(?=\s))?|(\d{1,2})\s*[.:](?=\s*[^\d\s]))"
)
# Text can begin like this too ("A major", "1.5"), so these forms need more of the file behind them.
_WEAK_PREFIX = re.compile(r"\s*(?:([^\W\d_])\s*[-–—](?=\s|[^\W\d])|([^\W\d_])\s)")
_NUMBER_BEFORE_NUMBER = re.compile(r"\s*(\d{1,2})[.:]")
_INITIALS = re.compile(r"\s*[A-Z]\.[A-Z]\.")  # A.D., B.C.

# How a question sets its options apart. The last is tried only where no other fits, since it also finds initials.
_LISTINGS = (
    r"(?m)^\(?(LABEL) ?[).:]\s",
    r"(?<!\S)\((LABEL)\):?",
    r"(?<!\S)(LABEL) ?\)\s",
    rf"(?m)(?:^|(?<=\s\s)|(?<=[\t\u3000])){_OPEN}? ?(LABEL) ?{_AFTER}",
    rf"{_START}(LABEL) ?[）】．、：]",
)
_RUNNING_LISTING = rf"{_START}(LABEL) ?{_AFTER}"
_BULLET = r"[-*•–·]"
_HEADING = re.compile(r"(?i)(?:\b(?:(?:answer )?options|(?:answer )?choices)|选项|選項|選択肢) ?[:：]$")
_CUE = re.compile(r"(?:\S+ ){0,3}\S+ ?[:：]")  # "Answer:", at the end of a prompt
_CLOSING_QUESTION = re.compile(r"(?<=[.,;$])\s{1,9}((?:[Ww]hich|What)\b[^?]{0,200}\?)$")
_OWN_FULL_STOP = re.compile(r"(?:\b[^\W\d]{1,2}\.[^\W\d]{1,2}|\betc|\.)\.$")  # p.m., Ph.D., and an ellipsis
_MARK = rf"(?:{_START} ?([^\W\d_]|\d\d?) ?{_AFTER}:?|([{_CIRCLED}])|^ *(?:{_BULLET}|(\w))(?=[ \t]))\s*"
_SECOND_LABEL = re.compile(r"B[).:）．、：]")
_FIRST_MARK = re.compile(_MARK, re.MULTILINE)
_NEXT_MARK = re.compile(rf"[\s.,;|。，；]{{0,40}}?(?:(?:or|and) )?{_MARK}", re.MULTILINE)


Stripped = tuple[list[str], list[str]]  # options without their labels, and the labels


class Listed(NamedTuple):
    stem: str
    options: list[str]
    labels: list[str]


def is_run(labels: Sequence[str]) -> bool:
    """Whether these are the first letters of an alphabet, or the numbers from 1."""
    plain = [unicodedata.normalize("NFKC", label) for label in labels]
    return any(plain == list(run[: len(plain)]) for run in (*LETTER_RUNS, _NUMBERS, *_OTHER_RUNS))


def without_prefixes(texts: Sequence[str]) -> Stripped | None:
    """The options without "(A)", "b." or "1)", and those labels; None unless each begins with its own."""
    found = _without(_PREFIX, texts)
    return None if found and all(map(_INITIALS.match, texts)) else found


def without_uneven_prefixes(texts: Sequence[str]) -> Stripped | None:
    """For a file that labels its options: here the labels may be out of order, skip one, or be written unevenly.

    An option with no label has the one of its place.
    """
    if not any(map(_PREFIX.match, texts[:2])):
        return None
    found = [_PREFIX.match(text) or _WEAK_PREFIX.match(text) for text in texts]
    given = [unicodedata.normalize("NFKC", match[match.lastindex or 0]) if match else "" for match in found]
    run = max((*LETTER_RUNS, _NUMBERS, *_OTHER_RUNS), key=lambda run: sum(map(list(run).__contains__, given)))
    near = list(run[: len(texts) + 2])
    labels, stripped = [], []
    for place, (text, match, label) in enumerate(zip(texts, found, given, strict=True)):
        label = label if label in near else label.swapcase()
        is_own = match and label in near and text[match.end() :].strip()
        labels.append(label if is_own else "".join(near[place : place + 1]))
        stripped.append(text[match.end() :].strip() if match and is_own else text)
    firm = sum(bool(_PREFIX.match(old)) and old != new for old, new in zip(texts, stripped, strict=True))
    return (stripped, labels) if len(texts) > 1 and 2 * firm >= len(texts) else None


def in_label_order(options: Sequence[str], labels: Sequence[str]) -> Stripped:
    order = sorted(range(len(labels)), key=labels.__getitem__)
    if not is_run([labels[place] for place in order]):
        return list(options), list(labels)
    return [options[place] for place in order], [labels[place] for place in order]


def are_tight(texts: Sequence[str]) -> bool:
    """Three or more in the form "A.Cat", which is not how initials are written."""
    return len(texts) > 2 and all(re.match(r"[A-Z]\.[^\s.]", text) for text in texts)


def without_weak_prefixes(texts: Sequence[str]) -> Stripped | None:
    """The same for "A Cat", "B - Dog" and "C.U.S. Navy"."""
    found = _without(_WEAK_PREFIX, texts) or _without(_PREFIX, texts)
    return found if found and len(set(found[0])) == len(texts) else None


def without_numbers_before_numbers(texts: Sequence[str]) -> Stripped | None:
    """The same for "1.12" and "2.15", in a file that writes its other options as "1.Cat"."""
    return _without(_NUMBER_BEFORE_NUMBER, texts)


def _without(prefix: re.Pattern[str], texts: Sequence[str]) -> Stripped | None:
    labels, stripped = [], []
    for text in texts:
        match = prefix.match(text)
        if not match or not text[match.end() :].strip():
            return None
        labels.append(match[match.lastindex or 0])
        stripped.append(text[match.end() :].removeprefix(" "))
    return (stripped, labels) if len(texts) > 1 and is_run(labels) else None


def inline_options(text: str) -> Listed | None:
    """A question that lists its own options under letters, as the stem and the options."""
    text = _with_even_labels(text)
    lines = list(re.finditer(_LISTINGS[0].replace("LABEL", "[A-Z]"), text))
    labels = [mark[1] for mark in lines]
    # On lines of their own, labels that skip one or are out of order still say which option is which.
    if len(set(labels)) == len(labels) > 2 and set(labels) <= set(LETTERS[: len(labels) + 1]) and not is_run(labels):
        listed = _listed(text, lines, any_order=True)
        return listed and Listed(listed.stem, *in_label_order(listed.options, labels))
    return _inline(text, ("[A-Z]", "[a-z]", "[Ａ-Ｚ]"))


def _with_even_labels(text: str) -> str:
    """A line beside a listed option that opens with the neighbouring letter is an option, though its dot is missing."""
    lines = text.split("\n")
    firm = [match[1] if (match := re.match(r"\(?([A-Za-z]) ?[).:]\s", line)) else "" for line in lines]
    if sum(map(bool, firm)) < 2:
        return text
    for place, line in enumerate(lines):
        if (loose := re.match(r"([A-Za-z])(?:[ \t]+|[-,，、．.] ?)(?=\S)", line)) and not firm[place]:
            before, after = (chr(ord(loose[1]) + step) for step in (-1, 1))
            if loose[1] not in firm and (
                firm[place - 1 : place] == [before] or (place > 0 and firm[place + 1 : place + 2] == [after])
            ):
                lines[place], firm[place] = f"{loose[1]}. {line[loose.end() :]}", loose[1]
    return "\n".join(lines)


def loose_inline_options(text: str) -> Listed | None:
    """The same under any label, or bullets. A question can list its premises in these ways too."""
    first, *rest = re.split(rf"\n *{_BULLET} ", text)
    if len(rest) > 1 and _HEADING.search(first.rstrip()) and not inline_options(rest[-1]):
        last, _, after = rest[-1].rpartition("\n")
        rest[-1] = last if last and _CUE.fullmatch(after) else rest[-1]
        return Listed(_without_heading(first), [option.strip() for option in rest], [])
    others = "[" + "".join([CYRILLIC, CYRILLIC.upper(), *_OTHER_RUNS]) + "]"
    circled = list(re.finditer(f"([{_CIRCLED}])", text))
    if found := inline_options(text) or _listed(text, circled) or _inline(text, (others, r"\d\d?(?![.:]\d)")):
        return found
    lines = text.split("\n")
    options: list[str] = []
    while lines and (bullet := re.match(rf"\s*{_BULLET}\s", lines[-1])):
        options.insert(0, lines.pop()[bullet.end() :].strip())
    return Listed(_without_heading("\n".join(lines)), options, []) if len(options) > 1 else None


def _inline(text: str, labels: Sequence[str]) -> Listed | None:
    for forms in (_LISTINGS, (_RUNNING_LISTING,)):
        marks = (list(re.finditer(form.replace("LABEL", label), text)) for form in forms for label in labels)
        found = [(each, listed) for each in marks if (listed := _listed(text, each))]
        # A list that begins on a line of its own, below the end of another, leaves that one in the question.
        starts = [each[0].start() for each, _ in found if text[: each[0].start()].endswith("\n")]
        if lowest := [listed for each, listed in found if each[-1].end() > max(starts, default=0)]:
            return max(lowest, key=lambda listed: (all(listed.options), len(listed.options)))
    return None


def _listed(text: str, marks: Sequence[re.Match[str]], *, any_order: bool = False) -> Listed | None:
    # Each label once and in order; an option like "both (a) and (b)" leaves the cut in doubt.
    labels = [mark[1] for mark in marks]
    if len(marks) < 2 or not (any_order or is_run(labels)):
        return None
    stem = _without_heading(text[: marks[0].start()])
    options = [text[one.end() : other.start()] for one, other in pairwise(marks)]
    last = text[marks[-1].end() :].strip()
    own, _, after = last.partition("\n")
    if after and not any("\n" in option.strip() for option in options):
        if _CUE.fullmatch(after.strip()):
            last = own
        elif after.startswith("\n") and not any(option.endswith("\n\n") for option in options):
            stem, last = f"{stem}\n\n{after.strip()}", own
    if closing := _CLOSING_QUESTION.search(last):
        adds_nothing = re.fullmatch(r"Which (?:one|option) is correct\?", closing[1])
        stem, last = stem if adds_nothing else f"{stem} {closing[1]}", last[: closing.start()]
    is_running = "\n" not in options[0]
    options = [option.strip() for option in (*options, last)]
    return Listed(stem, _without_sentence_marks(options) if is_running else options, labels)


def has_heading(text: str) -> bool:
    """Whether a line says that options follow."""
    return any(_HEADING.search(line.rstrip()) for line in text.split("\n"))


def _without_heading(stem: str) -> str:
    return _HEADING.sub("", stem.strip()).strip()


def _without_sentence_marks(options: Sequence[str]) -> list[str]:
    """In running text, the marks between options belong to the sentence. That of an abbreviation does not."""
    is_punctuated = all(option.endswith((".", ",", ";")) for option in options[:-1])

    def is_own(option: str, is_last: bool) -> bool:
        is_short_word = bool(re.search(r"\b[A-Z][a-z]{0,3}\.$", option))
        return bool(_OWN_FULL_STOP.search(option)) or (is_short_word and not is_punctuated and not is_last)

    return [
        option if is_own(option, place == len(options)) else re.sub(r"[.,;]$", "", option)
        for place, option in enumerate(options, 1)
    ]


def without_repeated_options(question: str, options: Sequence[str]) -> tuple[str, str | None]:
    """With any doubt. In the question, options would keep their letters through a shuffle, and lack the new ones."""
    are_all_there = all(option.strip()[:-1] in question for option in options)
    repeats = list(_repeats(question, [option.strip().rstrip(".。") for option in options])) if are_all_there else []
    for start, end, labels, order in reversed(repeats[-REPEATS_TRIED:]):
        before, after = question[:start], question[end:]
        is_lettered = labels[0].isalpha()
        opens_line = before.rstrip(" \t").endswith("\n")
        rest = after.lstrip(".,;。； \t").strip()
        stem = _without_heading(before)
        is_last = rest in ("", "?", "？") or bool(_CUE.fullmatch(rest))
        # Labels all through one sentence mark its parts, as in "He (A) go (B) to (C) school".
        is_apart = opens_line or len(before.split()) > 3 or not before.rstrip()[-1:].isalnum()
        following = _NEXT_MARK.match(question, end)
        if is_lettered and following and is_run([*labels, following[1] or ""]):
            return question, "its question lists more options than it has"
        if stem and is_last and is_apart:
            stem = stem.rstrip(",:") + rest if rest in ("?", "？") else stem
        elif stem and is_lettered and (opens_line or stem != before.strip()) and "\n" in after[: after.find(rest) + 1]:
            stem = f"{stem}\n\n{rest}"
        elif is_lettered:
            return question, "its question gives the options letters, and a shuffle would change them"
        else:
            continue
        is_reordered = order != sorted(order) and bool(labels[0])
        return stem, "its question lists the options in another order; check the key" if is_reordered else None
    return _without_retyped_options(question, options), None


def _without_retyped_options(question: str, options: Sequence[str]) -> str:
    """For a list that differs from the options in its spaces, case or typesetting alone."""

    def bare(texts: Sequence[str]) -> list[str]:
        return [re.sub(r"[\s$*{}]|\.$", "", unicodedata.normalize("NFKC", text.strip())).casefold() for text in texts]

    listed = inline_options(question) if _SECOND_LABEL.search(question) else None
    is_repeat = listed and len(listed.stem.split()) + ("\n" in question) > 1 and bare(listed.options) == bare(options)
    return listed.stem if listed and is_repeat else question


def _repeats(question: str, texts: Sequence[str]) -> Iterator[tuple[int, int, list[str], list[int]]]:
    """Each stretch that is nothing but all the options, each behind a label: its ends, labels and order."""
    if len(texts) < 2 or not all(texts):
        return
    longest_first = sorted(range(len(texts)), key=lambda place: -len(texts[place]))
    for first in _FIRST_MARK.finditer(question):
        mark: re.Match[str] | None = first
        order: list[int] = []
        end, labels = 0, []
        while mark and len(order) < len(texts):
            fitting = (each for each in longest_first if question.startswith(texts[each], mark.end()))
            place = next((each for each in fitting if each not in order), None)
            if place is None:
                break
            labels.append(mark[1] or mark[2] or mark[3] or "")
            order.append(place)
            end = mark.end() + len(texts[place])
            mark = _NEXT_MARK.match(question, end)
        is_whole = len(order) == len(texts) and not question[end : end + 1].isalnum()
        if is_whole and (is_run(labels) or not any(labels)):
            yield first.start(), end, labels, order
