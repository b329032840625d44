"""The readers, which find the option that a reply chose.

Releases ship this file for other harnesses, so it imports the standard library alone.
"""

import re
from collections.abc import Sequence
from string import ascii_uppercase as LETTERS
from typing import Literal

from .reply_forms import (
    NEXT_QUESTION,
    implied_letter,
    in_english,
    outside_thinking,
    plain_forms,
    unwrapped,
    without_asides,
)

Reader = Literal["default", "mmlu-pro", "mmlu-pro-first", "exact-letter", "likeliest", "likeliest-per-character"]
# Part of the hash of a protocol with the default reader: raise it when any reply would be read differently.
READER_VERSION = 3

_AS_ASKED = re.compile(r"Answer: ([A-Z])")
_INVENTED_QUESTION = re.compile(r"\n[ \t]*(?:Question|Q)[ \t]*\d*[ \t]*:")
# Having answered, a model may sum up "all the answers" of its prompt, repeat the closing words of its last shot, or
# go on to part (b) of a problem and name a letter for each part.
_RECAP = re.compile(
    r"\n\nNow,? [^\n]{0,40}(?:(?:all|summarize|combine) the (?:\w+ )?(?:answers|questions)|总结)[^\n]{0,30}(?=\n)"
    r"|(?<=answer is \([A-Z]\)\.)\n\nFinal [Aa]nswer: The answer is"
    r"|(?<=answer is \([A-Z]\)\.) \(?b\) (?![^\n]*[Aa]nswer:)"
)
_MARKUP = re.compile(r"\\(?:text|textbf|mathrm|mathbf)\{([^{}]*)\}")
_DECORATION = re.compile(r"\*\*|__|[`$]|\\[()\[\]]")
_BOXED = re.compile(r"\\boxed\{\s*\(?([A-Z])\)?\s*\}")
_STATEMENT = re.compile(
    r"\b(?:answer|(?:correct|best|right)\s(?:option|choice))\"?\s*(?:is\b\s*:?|(?:would|should|must)\sbe\b:?|[:：])",
    re.IGNORECASE,
)
_LEADING_LETTER = re.compile(r"""(?:(?i:option|choice|letter)\s+)?["'(\[]?([A-Z])(?![\w'’+/-]|\.\w)["')\]]?""")
_HEDGE = re.compile(
    r"(?:(?:I(?:['’]d|['’]ll| would| will)? (?:think|believe|guess|say|choose|pick|go with|lean towards?)(?: that)?"
    r"|(?i:it(?:['’]s| is| (?:must|should|would|has to) be)|probably|most likely|likely|clearly|definitely|therefore"
    r"|my (?:best )?guess is|hmm+|well)),? )+"
)
# After a letter, these make a symbol of it, or turn it down.
_AS_SYMBOL = re.compile(r" ?[=≈<>^_×·∪∩°²³]|\((?=\w\))| [+*/] \w")
_RIGHT = "(?:correct|right|it|the answer)"
_REJECTED = re.compile(
    rf"(?: (?:is|would be|seems|looks) (?:\w+ly )?(?:wrong|incorrect|ruled out|tempting|a trap|not {_RIGHT})"
    rf"| (?:isn['’]t|can(?:not|['’]t) be) {_RIGHT})(?= ?(?:[,.;:—–-]|$|because|since|as\b|so\b|but\b))"
    r"|\? *[Nn]o\b"
)
_RETRACTION = re.compile(
    r"(?i)\b(?:(?:wait|actually|hmm+|oh),? no\b(?= ?[,.!:—–-])|no,? wait|scratch that|correction:|oops|never mind"
    r"|I (?:was wrong|made (?:a mistake|an error)|take (?:that|it) back|changed? my (?:mind|answer))|my mistake"
    r"|(?:wait|actually|no|hmm+|sorry),? (?:that|this|it)(?: is|['’]s| was) (?:wrong|incorrect|not (?:right|correct)))"
    r"|\A[^.\n]{0,80}[.\n]\s*(?:however|but),? (?:that|this) is (?:wrong|incorrect)|\A\s*\(?\w\)? \(wrong\)"
)
_PAUSE = re.compile(r"(?i)\b(?:wait|actually|hmm+|on (?:second thought|reflection)|sorry|I mean|reconsider|no[,.])")
_NEW_CHOICE = re.compile(
    r"\b(?:[Ii]t(?:['’]s| is| (?:must|has to) be)|[Ss]hould be|I meant?|better \w+ is"
    r"|go with|choose|pick|say|make (?:it|that)"
    r"|(?:chang|switch)\w*(?: \w+){0,2} to|[Ss]o|[Nn]o|[Ww]ait|but|rather|[Aa]ctually|[Cc]orrection|thoughts?)"
    r"[,:]? (?:actually )?(?:[Oo]ption )?"
    r"\(?([A-Z])\)?(?=[.!,]?\s*$|[.!]\s| instead| because| \()"
    r"|(?<![\w(])\(?([A-Z])\)? is (?:actually )?(?:the )?(?:correct|right|better|best)\b(?! (?:only|if|for|in)\b)",
    re.MULTILINE,
)
_NEAREST = re.compile(
    r"\b(?:[Cc]losest|[Nn]earest)\b[^.\n]{0,50}?(?: is| be| to|:) (?:(?:[Oo]ption|[Cc]hoice) \(?|\()?([A-Z])\)?"
    r"(?:\.?$|(?:[,.:)]| ?\(| which| at)[^\n]{0,80}$)"
    r"|(?:[Oo]ption |[Cc]hoice |\()([A-Z])\)?[^.\n]{0,30} is (?:the )?(?:closest|nearest)[^\n]{0,40}$"
)
_SECOND_CHOICE = re.compile(r"\s*(?:,|/|&|,?\s*\b(?:or|and)\b)\s*\(?([A-Z])(?:\)|\s*$|[.,]|\s+(?:or|and|are)\b)")
_BRACKETED_LETTER = re.compile(r"(?<!\w)\(([A-Z])\)|\b[Oo]ption\s([A-Z])\b")
_NEGATION = re.compile(r"\b(?:not|neither|none|cannot)\b|n't\b", re.IGNORECASE)
# "A" and "I" are also words, so before a lowercase word they count only if it cannot follow the word.
_WORD_AFTER = re.compile(r"\s+(?!(?:because|since|as|is|which)\b)[a-z0-9]")
_LISTED_OPTION = re.compile(r"^\(?[A-Z][.):]\s", re.MULTILINE)
_RULED_OUT = re.compile(r"\b(?:incorrect|wrong|false|not)\b")
_CONCLUSION = re.compile(
    r"\b(?:is|be|matches|choose|select|best\s\w+\sas|(?:corresponds|closest)\sto):?\s+(?:(?:option|choice)\s)?\(([A-Z])\)"
    r"|\b(?:is|be):[ \t]*\n\s*([A-Z])[.)]\s"
    r"|,\s(?:or|i\.e\.,?)\s(?:answer|option|choice)\s\(([A-Z])\)"
    r"|(?<!\S)\(([A-Z])\)\sis\s(?:the\s)?(?:best|correct)\b"
)
_DOUBT = re.compile(r"\b(?:incorrect|wrong|false|if|however|but|might|could|may|another|distractor)\b", re.IGNORECASE)
_CLAUSE_START = re.compile(r"""[.!?]["”]?\s|\n|, but\b|\b(?:therefore|thus|hence)\b""")
_SUPERLATIVE = re.compile(r"\b(?:most|best|closest|correct|Therefore|Thus|Hence)\b")
_SECOND_THOUGHTS = re.compile(r"\b(?:however|but|wait|actually|incorrect|wrong|mistake|error)\b", re.IGNORECASE)
_BOXED_VALUE = re.compile(r"\\boxed\{([^{}]+)\}\W*$")
_CONCLUSION_CHARACTERS = 1000
_UNDECIDED = "?"  # a statement that names two options, which earlier statements must not overrule


def read_text(reader: Reader, reply: str, options: Sequence[str], stop: Sequence[str] = ()) -> int | None:
    """The index of the letter read. As in MMLU-Pro's code, its readers may name an option that is not there."""
    for text in stop:
        reply = reply.partition(text)[0]
    if reader == "default":
        return read_choice(reply, options)
    if reader == "exact-letter":
        letters = list(LETTERS[: len(options)])
        return letters.index(reply.strip()) if reply.strip() in letters else None
    letter = _mmlu_pro_letter(reply, first_only=reader == "mmlu-pro-first")
    return LETTERS.index(letter) if letter else None


def likeliest(reader: str, logprobs: Sequence[float], continuations: Sequence[str]) -> int:
    if reader == "likeliest-per-character":
        logprobs = [value / len(text.lstrip()) for value, text in zip(logprobs, continuations, strict=True)]
    return logprobs.index(max(logprobs))


def _mmlu_pro_letter(reply: str, *, first_only: bool) -> str | None:
    """MMLU-Pro's three patterns, in forms that match the same letters in linear time."""
    if match := re.search(r"answer is \(?([A-J])", reply):
        return match[1]
    if first_only:
        return None
    if labelled := list(re.finditer(r"(?=[aA]nswer:\s*([A-J]))", reply)):
        line_end = (reply + "\n").index("\n", labelled[0].start())
        return [each[1] for each in labelled if each.start() < line_end][-1]
    return next(reversed(re.findall(r"\b[A-J]\b", reply)), None)


def without_thinking(text: str) -> str:
    return text.rpartition("</think>")[2].partition("<think>")[0]


def read_choice(reply: str, options: Sequence[str]) -> int | None:
    """The index of the chosen option. Of several statements the last counts, as in a change of mind."""
    if match := _AS_ASKED.fullmatch(reply):
        letter = _stated_letter(match[1], options)
    else:
        letter = _restated_letter(plain_forms(reply), [plain_forms(text) for text in options])
    return LETTERS.index(letter) if letter and letter in LETTERS[: len(options)] else None


def _restated_letter(reply: str, options: Sequence[str]) -> str | None:
    marked_up = _INVENTED_QUESTION.split(outside_thinking(reply).strip(), maxsplit=1)[0]
    first, *further = NEXT_QUESTION.split(marked_up, maxsplit=1)
    if further and (letter := _restated_letter(first, options)):
        return letter
    text = _own_part(_unmarked(unwrapped(_MARKUP.sub(r"\1", marked_up))), options)
    if letter := _by_text(text, options):
        return letter
    stated = in_english(text)
    verdict = without_asides(stated)
    return (
        _chosen_letter(verdict, options)
        or implied_letter(without_asides(text), marked_up)
        or _closing_option(text, options)
        or _nearest(text)
        or (_chosen_letter(without_asides(stated, warnings_only=True), options) if verdict != stated else None)
    )


def _nearest(text: str) -> str | None:
    """A reply whose own result is not among the options may end by naming the nearest."""
    match = _NEAREST.search(last := text.rpartition("\n")[2][-300:])
    if not match or _NEGATION.search(match[0]) or _SECOND_CHOICE.match(last, match.end(match.lastindex or 0)):
        return None
    return match[1] or match[2]


def _closing_option(text: str, options: Sequence[str]) -> str | None:
    """A last paragraph that is one option with its letter, in a reply that lists no other."""
    closing = re.fullmatch(r"\(?([A-Z])[.):] (.+)", text.rpartition("\n\n")[2].strip())
    is_alone = closing and len(_LISTED_OPTION.findall(text)) == 1
    return closing[1] if closing and is_alone and _by_text(closing[2], options) == closing[1] else None


def _unmarked(text: str) -> str:
    return _plain(_BOXED.sub(r"Answer: (\1)", _MARKUP.sub(r"\1", text)))


def _plain(text: str) -> str:
    return _DECORATION.sub("", text).strip()


def _own_part(text: str, options: Sequence[str]) -> str:
    """A model may go on past its answer, to a question that it invents or to those of its shots."""
    text = _INVENTED_QUESTION.split(text, maxsplit=1)[0]
    before, *recap = _RECAP.split(text, maxsplit=1)
    return before if recap and _last_stated(before, options) else text


def _chosen_letter(text: str, options: Sequence[str]) -> str | None:
    opening = _opening(text)
    return (
        _last_stated(text, options)
        or (opening and _on_second_thoughts(opening, text))
        or _by_text(text, options)
        or _concluded(text, options)
    )


def _last_stated(text: str, options: Sequence[str]) -> str | None:
    for statement in reversed(list(_STATEMENT.finditer(text))):
        line, _, below = text[statement.end() : statement.end() + 2000].lstrip().partition("\n")
        if _LISTED_OPTION.match(line) and _LISTED_OPTION.match(below) and not _RULED_OUT.search(below):
            return _UNDECIDED
        if letter := _stated_letter(line, options):
            return _on_second_thoughts(letter, text[statement.end() :])
    return None


def _on_second_thoughts(letter: str, later: str) -> str:
    """What stands of an answer, given the words that follow it."""
    rejects_it = re.search(rf"(?<![\w(])\(?{re.escape(letter)}\)?(?:{_REJECTED.pattern})", later[3:])
    retraction = _RETRACTION.search(later) or (rejects_it if _PAUSE.search(later) else None)
    if not (turn := retraction or _PAUSE.search(later)):
        return letter
    rest = later[turn.start() :]
    chosen = {first or second for first, second in _NEW_CHOICE.findall(rest)} - {"I"}
    if not chosen:
        return _UNDECIDED if retraction else letter
    return chosen.pop() if len(chosen) == 1 else _UNDECIDED


def _opening(text: str) -> str | None:
    """A reply that opens with its choice counts, and not one that goes through the options or a question's parts."""
    line = text.partition("\n")[0].strip()
    match = _LEADING_LETTER.match(line)
    if not match or len(_LISTED_OPTION.findall(text)) > 1 or _SECOND_CHOICE.match(line, match.end()):
        return None
    rest = line[match.end() :]
    if not rest or rest[0] in ".:" or re.match(r" is (?:the )?(?:correct|right|best)", rest):
        return match[1]
    goes_on = match[1] == "A" and re.search(r"\.\s+\(B\) [A-Z]", text)
    return match[1] if match[0][-1] in ")]" and not re.match(r"\s*is\b", rest) and not goes_on else None


def _concluded(text: str, options: Sequence[str]) -> str | None:
    """A close such as "So the likeliest cause is (B).", if it names one option and casts no doubt on it."""
    tail = text[-_CONCLUSION_CHARACTERS:]
    if boxed := _BOXED_VALUE.search(tail):
        return _by_text(boxed[1], options)
    match = next(reversed(list(_CONCLUSION.finditer(tail))), None)
    if not match or (letter := next(filter(None, match.groups()))) not in LETTERS[: len(options)]:
        return None
    lead, after = _CLAUSE_START.split(tail[: match.start()])[-1], tail[match.end() :].strip()
    rest = after.removeprefix(_plain(options[LETTERS.index(letter)]).removesuffix("."))  # its words may hold anything
    if _BRACKETED_LETTER.search(lead + rest) or _SECOND_CHOICE.match(rest) or _LISTED_OPTION.search(rest):
        return None
    sentence, *later = re.split(r"(?<=[.!?])\s|\n", rest, maxsplit=1)
    if _NEGATION.search(lead + sentence) or _DOUBT.search(f"{lead} {sentence}"):
        return None
    # A reply may break off as it starts to say its answer again.
    if re.fullmatch(r"\s*(?:The(?: answer(?: is)?)?[ .]*)?", "".join(later)):
        return letter if sentence.endswith(".") or not sentence else None
    # With an explanation to follow, only a verdict that quotes its option counts.
    is_verdict = rest != after and _SUPERLATIVE.search(lead)
    return letter if is_verdict and not _SECOND_THOUGHTS.search(later[0]) else None


def _stated_letter(line: str, options: Sequence[str]) -> str | None:
    if (hedge := _HEDGE.match(line)) and _LEADING_LETTER.match(line, hedge.end()):
        line = line[hedge.end() :]
    if match := re.fullmatch(r"\(?([A-Za-z])\)?\.?\s*", line):
        return match[1].upper()
    if letter := _by_text(line, options):
        return letter
    if match := _LEADING_LETTER.match(line):
        if _SECOND_CHOICE.match(line, match.end()):
            return _UNDECIDED
        rest = line[match.end() :]
        if _REJECTED.match(rest):
            others = {first or second for first, second in _NEW_CHOICE.findall(rest)} - {match[1]}
            return others.pop() if len(others) == 1 else _UNDECIDED
        if len(match[0]) == 1 and _AS_SYMBOL.match(rest) and _by_text(line.partition(". ")[0], options) is None:
            named = {first or second for first, second in _BRACKETED_LETTER.findall(rest)}
            value = _by_text(rest.lstrip(" =≈"), options)
            return named.pop() if len(named) == 1 and not _NEGATION.search(rest) else value or _UNDECIDED
        if not (match[0] in ("A", "I") and _WORD_AFTER.match(line, match.end())):
            return match[1]
    sentence = line.partition(". ")[0]
    named = {first or second for first, second in _BRACKETED_LETTER.findall(sentence)}
    return named.pop() if len(named) == 1 and not _NEGATION.search(sentence) else None


def _by_text(text: str, options: Sequence[str]) -> str | None:
    wanted = text.strip().removesuffix(".")
    matches = [LETTERS[place] for place, option in enumerate(options) if _plain(option).removesuffix(".") == wanted]
    return matches[0] if wanted and len(matches) == 1 else None
