"""The `default` reader: finds the option that a reply chose, and never guesses."""

import re
from collections.abc import Sequence

from benchrefresh.items import LETTERS

_INVENTED_QUESTION = re.compile(r"\n\s*(?:Question|Q)\s*\d*\s*:")
_MARKUP = re.compile(r"\\(?:text|textbf|mathrm|mathbf)\{([^{}]*)\}")
_BOXED = re.compile(r"\\boxed\{\s*\(?([A-Z])\)?\s*\}")
_STATEMENT = re.compile(
    r"\b(?:answer|(?:correct|best|right)\s(?:option|choice))\"?\s*(?:is\b\s*:?|would\sbe\b|[:：])",
    re.IGNORECASE,
)
_LEADING_LETTER = re.compile(r"""(?:(?i:option|choice|letter)\s+)?["'(\[]?([A-Z])(?![\w'’+/-]|\.\w)["')\]]?""")
_SECOND_CHOICE = re.compile(r"\s*(?:,|/|&|,?\s*\b(?:or|and)\b)\s*\(?([A-Z])(?:\)|\s*$|[.,]|\s+(?:or|and|are)\b)")
_BRACKETED_LETTER = re.compile(r"(?<!\w)\(([A-Z])\)|\b[Oo]ption\s([A-Z])\b")
_NEGATION = re.compile(r"\b(?:not|neither|none|cannot)\b|n't\b", re.IGNORECASE)
# "A" and "I" are also words, so before a lowercase word they count only if it cannot follow the word.
_WORD_AFTER = re.compile(r"\s+(?!(?:because|since|as|is|which)\b)[a-z0-9]")
_LISTED_OPTION = re.compile(r"^\(?[A-Z][.):]\s", re.MULTILINE)
_UNDECIDED = "?"  # a statement that names two options, which earlier statements must not overrule


def without_thinking(text: str) -> str:
    return text.rpartition("</think>")[2].partition("<think>")[0]


def read_choice(reply: str, options: Sequence[str]) -> int | None:
    """The index of the chosen option. Of several statements the last counts, as in a change of mind."""
    text = _MARKUP.sub(r"\1", without_thinking(reply))
    text = _BOXED.sub(r"Answer: (\1)", text)
    text = re.sub(r"\*\*|__|[`$]|\\[()\[\]]", "", text).strip()
    # A model may go on to invent a question of its own, and answer that.
    letter = _chosen_letter(_INVENTED_QUESTION.split(text, maxsplit=1)[0], options)
    return LETTERS.index(letter) if letter and letter in LETTERS[: len(options)] else None


def _chosen_letter(text: str, options: Sequence[str]) -> str | None:
    for statement in reversed(list(_STATEMENT.finditer(text))):
        line = text[statement.end() : statement.end() + 2000].lstrip().partition("\n")[0]
        if letter := _stated_letter(line, options):
            return letter
    # With no statement, only a reply that opens with its choice counts, and not one that lists the options.
    line = text.partition("\n")[0].strip()
    match = _LEADING_LETTER.match(line)
    if match and len(_LISTED_OPTION.findall(text)) <= 1 and not _SECOND_CHOICE.match(line, match.end()):
        rest = line[match.end() :]
        if not rest or rest[0] in ".:" or re.match(r" is (?:the )?(?:correct|right|best)", rest):
            return match[1]
        if match[0][-1] in ")]" and not re.match(r"\s*is\b", rest):
            return match[1]
    return _by_text(text, options)


def _stated_letter(line: str, options: Sequence[str]) -> str | None:
    if match := re.fullmatch(r"\(?([A-Za-z])\)?\.?\s*", line):
        return match[1].upper()
    if letter := _by_text(line, options):
        return letter
    if match := _LEADING_LETTER.match(line):
        if _SECOND_CHOICE.match(line, match.end()):
            return _UNDECIDED
        if not (match[0] in ("A", "I") and _WORD_AFTER.match(line, match.end())):
            return match[1]
    sentence = line.partition(". ")[0]
    named = {first or second for first, second in _BRACKETED_LETTER.findall(sentence)}
    return named.pop() if len(named) == 1 and not _NEGATION.search(sentence) else None


def _by_text(text: str, options: Sequence[str]) -> str | None:
    wanted = text.strip().removesuffix(".")
    matches = [letter for letter, option in zip(LETTERS, options, strict=False) if option.removesuffix(".") == wanted]
    return matches[0] if len(matches) == 1 else None
