"""Finds the formulas and the code in an item's text, for pages that typeset them. Everything else is plain text."""

import re
from typing import Literal, NamedTuple

Kind = Literal["text", "code", "block", "formula", "display"]

_MARKED = re.compile(
    r"```[\w+-]*\n(?P<block>.+?)\n?```"
    r"|(?<!`)`(?P<code>[^`\n]+)`(?!`)"
    r"|\$\$(?P<display>(?:\\.|[^$\\])+)\$\$"
    r"|\\\[(?P<display_>.+?)\\\]"
    r"|(?P<environment>\\begin\{(?P<name>(?:align|equation|gather)\*?|array|cases|[pbv]?matrix)\}.+?\\end\{(?P=name)\})"
    r"|\\\((?P<formula>.+?)\\\)"
    r"|(?<!\\)\$(?P<dollars>(?:\\.|[^$\\])+)\$",
    re.DOTALL,
)
_KINDS: dict[str, Kind] = {"block": "block", "code": "code", "display": "display", "display_": "display"}
_KINDS |= {"environment": "display", "formula": "formula", "dollars": "formula"}
_TEX = re.compile(r"\\[A-Za-z]{2}|[_^][{(]|\w[_^]\w")
_TEX_WORDS = re.compile(r"\\(?:text|math|mbox|operatorname|begin|end)\w*\s*\{[^}]*\}|\\[A-Za-z]+|[_^]\{[^}]*\}")
_PROSE = re.compile(r"[^\W\d_]{2,}[,.;:]?\s+[^\W\d_]{2,}[,.;:]?\s+[^\W\d_]{2,}|\n\s*\n")
_COMMAND = re.compile(
    r"\\[A-Za-z]{2,}\{|\\(?:infty|cup|cap|pi|pm|times|div|cdot|circ|[lg]eq?|neq?|in|to|approx|sqrt|sin|cos|tan|log|ln"
    r"|alpha|beta|gamma|[Dd]elta|theta|lambda|mu|sigma|phi|[Oo]mega|emptyset|subset|left|ldots)(?![A-Za-z])"
)
_PROGRAM_LINE = re.compile(
    r"(?:^|[ )\w])\{\s*$|^\s*(?:\}|/\*|\*/|[A-Z]{2,} ?(?:\(|\w+\s*$))|\*/\s*\}?\s*$|(?:=|\w\(|\] \w+).*;\s*$"
    r"|←|<-|:=|[=!]=|\+\+"
)
_LINE_NUMBER = re.compile(r"\s*Line \d+ ?:")
_INDENTED = re.compile(r"^(?:\t| {2,})[\w{}(/#]")
_WORD = re.compile(r"\b[^\W\d_]{2,}\b")
WORDS_OF_A_SENTENCE = 5
_OPENS_A_BLOCK = re.compile(r"\)\s*:?\s*$|^\s*(?:for|while|if|class|try)\b.*:\s*$")


class Piece(NamedTuple):
    kind: Kind  # `block` is code on lines of its own, and `display` is such a formula
    text: str  # without its delimiters
    source: str  # as written; the pieces' sources make up the whole text


def pieces(text: str) -> list[Piece]:
    if "\\" in text and _is_bare_formula(text):
        return [Piece("formula", text, text)]
    found: list[Piece] = []
    done = start = 0
    while match := _MARKED.search(text, start):
        name = next(name for name in _KINDS if match[name] is not None)
        if name == "dollars" and not _is_formula(match[name], text[match.end() : match.end() + 2]):
            start = match.start() + 1
            continue
        found += _unmarked(text[done : match.start()])
        found.append(Piece(_KINDS[name], match[name], match[0]))
        done = start = match.end()
    return found + _unmarked(text[done:])


def _is_formula(inside: str, following: str) -> bool:
    """Between two prices, as in "$5 and $10", there is no formula."""
    if _PROSE.search(_TEX_WORDS.sub("#", inside)):
        return False
    if _TEX.search(inside):
        return True
    is_price_next = re.match(r"\.?\d", following)
    return inside == inside.strip() and not is_price_next and (inside[-1].isalnum() or not following[:1].isalpha())


def _is_bare_formula(text: str) -> bool:
    """Options are often TeX with no delimiters, as in `\\frac{1}{2}`. A path or an escape such as `\\n` is not."""
    is_tex = _COMMAND.search(text) and text.count("{") == text.count("}")
    return bool(is_tex) and not re.search(r"[$%#`\n]|\\[(\[]|[^\W\d_]{3}|^\w: ", _TEX_WORDS.sub(" ", text))


def _unmarked(text: str) -> list[Piece]:
    """Benchmarks seldom fence their code, so a run of lines that are indented or read as a program counts as code."""
    lines = text.splitlines(keepends=True)
    program = [place for place, line in enumerate(lines) if len(lines) > 1 and _is_program_line(line)]
    if len(program) < 2 and not (program and program[0] and _INDENTED.search(lines[program[0]])):
        return [Piece("text", text, text)] if text else []
    first = program[0] - bool(program[0] and _OPENS_A_BLOCK.search(lines[program[0] - 1]))
    before, code, after = (
        "".join(part) for part in (lines[:first], lines[first : program[-1] + 1], lines[program[-1] + 1 :])
    )
    parts = (Piece("text", before, before), Piece("block", code.rstrip("\n"), code), Piece("text", after, after))
    return [part for part in parts if part.source]


def _is_program_line(line: str) -> bool:
    """Wrapped prose is indented too, so a line that is only that must not read as a sentence."""
    if listed := _LINE_NUMBER.match(line):
        return bool(line[listed.end() :].strip())
    is_sentence = len(_WORD.findall(line)) >= WORDS_OF_A_SENTENCE and not line.rstrip().endswith((":", ")", ";"))
    return bool(_PROGRAM_LINE.search(line) or (_INDENTED.search(line) and not is_sentence))
