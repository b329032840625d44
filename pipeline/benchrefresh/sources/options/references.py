"""Which of an item's options speak of the others, by every sign that needs no model."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from math import comb, prod
from typing import NamedTuple

from benchrefresh.common.items import LETTERS, Item
from benchrefresh.sources.layout.labels import without_prefixes
from benchrefresh.sources.options.labels import labels_in, names_neighbours

_LABEL = r"(?:\([a-j]\)|[a-j]\)?)"
_LABEL_LIST = rf"{_LABEL}(?:(?:\s*,\s*(?:(?:and|or|nor)\s+)?|\s+(?:and|or|nor)\s+|\s*&\s*|\s+){_LABEL})+"
_NAMES_LETTERS = re.compile(
    rf"""
    ^(?:(?:both|either|neither|only|all\ of|none\ of)\s+)?{_LABEL_LIST}
        (?:\s*,?\s*(?:only|both|above|below|are|is|but)\b.*)?\W*$
    | \b(?:options?|choices?|answers?|alternatives?)\s+(?:\([a-j]\)|(?-i:[B-H])\b|{_LABEL_LIST}(?!\w))
    | \b(?:both|either|neither)\s+(?:of\s+)?{_LABEL_LIST}\W*$
    | \([a-j]\)\s*(?:,|and|or|nor|&)\s*\([a-j]\)
    | ^(?:only|same\ as)\s+\(?[a-h]\W*$ | ^\(?[a-h]\)?\s+only\W*$
    """,
    re.IGNORECASE | re.VERBOSE,
)
_QUANTITY = r"(?:all|none|both|n?either|nither|any|each|some|one|two|three|[1-3]|combination)"
_NAMES_THE_REST = re.compile(
    rf"""
    \b{_QUANTITY}\s+(?:of\s+)?(?:the\s+)?(?:above|foregoing|preceding|aforementioned)(?!\s+(?:\d|the\b))\b
    | \b(?:of|the)\s+(?:above|below)\W*$
    | \b{_QUANTITY}\s+of\s+(?:these|those)\b
    | ^{_QUANTITY}\s+(?:of\s+)?(?:the\s+)?(?:(?:other|given|listed)\s+)?
        (?:options?|choices?|answers?|statements?|alternatives?|responses?)\b
    | ^{_QUANTITY}\s+of\s+(?:them|the\s+others?)\b
    | ^(?:both|n?either|all|all\ (?:three|four|these))(?:\s+(?:are|is)\s+(?:in)?(?:correct|true|false))?\W*$
    | 以上(?:都|均|皆|全|各项|选项|说法|答案) | (?:todas|ninguna|nenhuma)\s+(?:las|de\ las|das|as)\s+anteriores
    | (?:все|ничего|ни\ один)\s+(?:из\s+)?(?:выше)?перечисленн | (?:alle|keine)\s+der\s+(?:oben\s+)?genannten
    | (?:toutes|aucune)\s+(?:les|des|de\ ces|ces)\s+réponses
    """,
    re.IGNORECASE | re.VERBOSE,
)
# Without one of its words, a pattern can match only at the start, which is far quicker to try.
_WORDS_OF_LETTERS = re.compile(r"option|choice|answer|alternative|both|either|\([a-j]\)")
_WORDS_OF_THE_REST = re.compile(
    "above|below|foregoing|preceding|aforementioned|these|those|以上|anteriores|перечисленн|genannten|réponses"
)
_ASCII_WORDS = bytes(code if chr(code).isalnum() and code < 128 else 32 for code in range(256)).lower()
_DENIES = re.compile(r"\b(?:none|n[e]?ither|nor|ninguna|nenhuma|ничего|ни|keine|aucune)\b|[都均皆全]不", re.IGNORECASE)
_CALLS_FALSE = re.compile(r"\b(?:incorrect|false|wrong|untrue|not)\b", re.IGNORECASE)
# An option that refers to others does so near its start.
_LONGEST_REFERENCE = 200


class OptionReference(NamedTuple):
    """What an option such as "Both A and B" says about the others."""

    places: tuple[int, ...]
    affirms: bool  # that they are right, or else that they are wrong


def _ascii_words(text: str) -> list[str]:
    return text.encode("ascii", "replace").translate(_ASCII_WORDS).decode().split()


def _has_wording(pattern: re.Pattern[str], words: re.Pattern[str], text: str) -> bool:
    start = text[:_LONGEST_REFERENCE]
    return bool(pattern.search(start) if words.search(start.lower()) else pattern.match(start))


def _names_letters(text: str) -> bool:
    """Whether an option points at others by letter, like "Both A and B"."""
    return _has_wording(_NAMES_LETTERS, _WORDS_OF_LETTERS, text)


def is_positional(text: str) -> bool:
    """Whether an option points at others, by letter or like "All of the above"."""
    return _names_letters(text) or _has_wording(_NAMES_THE_REST, _WORDS_OF_THE_REST, text)


def reference(texts: Sequence[str], place: int) -> OptionReference | None:
    """The options that one option speaks of, or None if it stands alone."""
    bare = stripped[0] if (stripped := without_prefixes(texts)) else texts
    text = bare[place]
    if not is_positional(text):
        return None
    places = [other for other, each in enumerate(bare) if not is_positional(each)]
    if _names_letters(text):
        text = re.split(r"(?i)\bbut\b", text)[0]
        places = [other for other in places if LETTERS[other].lower() in _ascii_words(text)]
    return OptionReference(tuple(places), affirms=bool(_DENIES.search(text)) == bool(_CALLS_FALSE.search(text)))


_LONGEST_POINTER = 90
_ENGLISH = re.compile(
    r"""\b(?:listed|mentioned|given|stated|named|described|said)\s+(?:above|below)\b(?!\s+(?:\d|the\b|an?\b))
    | \bof\ the\ (?:above|preceding|foregoing|aforementioned)\b(?![-\ ](?:average|ground|normal))
    | \b(?:all|none|both|n?either|any)\ (?:of\ )?(?:the\ )?(?:previous|prior|listed|mentioned|other)
        (?:\ (?:options?|choices?|answers?|alternatives?))?\W*$
    | \b(?:more\ than|at\ least)\ one\ (?:of\ (?:these|them)|option|choice|answer)\b
    | \b(?:first|second|third|last)\ (?:two\ |three\ )?(?:option|choice|answer)s?\ (?:above|(?:are|is)\ correct)
    | ^all\ (?:are|is)\ (?:right|wrong)\W*$ | ^none\ (?:are|is)\ (?:correct|true|right)\W*$""",
    re.VERBOSE,
)
_COUNTED = re.compile(r"all (three|four|five)\b(?: \w+){1,2}\W*$")  # as in "all three places", after three options
_COUNTS = {"three": 3, "four": 4, "five": 5}
# Most languages say it with a word for all, none or both, and a word that points up the list.
_ASCII_AMOUNTS = (
    "alle alles allen alla kein keine keiner keines nichts beide beides geen inga ingen inget todo toda todos todas "
    "tudo ninguno ninguna nenhum nenhuma nada ambos ambas tout toute toutes tous aucun aucune tutte tutti tutto "
    "nessuno nessuna entrambe entrambi toate niciuna wszystkie semua semuanya tidak hepsi yote zote hakuna"
)
_HOW_MANY = re.compile(
    rf"""\b(?:{_ASCII_AMOUNTS.replace(" ", "|")}|żad\w+|všech\w+|žádn\w+|hiçbiri|tümü|cả|không
    |вс[еёі]|ус[еі]|ни|ничего|нет|жод\w+|об[ае]|όλ\w+|κανένα|καμία|كل|جميع|لا|ليس|همه|هیچ\w*|تمام|כל|אף)\b
    |सभी|कोई\ (?:भी\ )?नहीं|दोनों|সব|নয়|모[두든]|없|아니|すべて|全て|全部|いずれ|どれ|両方|[都均皆全]|所有
    |ทั้งหมด|ถูก|ผิด""",
    re.VERBOSE,
)
_POINTS_UP = re.compile(
    r"""genannt|\bobige|vorherige|vorstehend|\bantworten\b|\bdavon\W*$|bovenstaande|ovanstående
    |anterior\W*$|anteriores|\bacima\W*$|précède|précédent|ci-dessus|precedenti|\bsopra\W*$|mai\ sus
    |\b(?:opciones|respuestas|alternativas|respostas|réponses|propositions|risposte|odpowiedzi|jawaban)\b
    |powyższ|wymienion|uveden|\bdi\ ?atas(?:\W*$|\ (?:benar|salah))|yukarıdaki|hapo\ juu
    |đáp\ án|phương\ án|trên(?:\W*$|\ đều)|выше[пус]|перечисленн|ответы|вариант[ыо]|перелічен|вищез|παραπάνω
    |سبق|أعلاه|ما\ ذكر|الإجابات|موارد|گزینه|کدام\W*$|הנ"ל|התשובות|उपरोक्त|उपर्युक्त|इनमें\ से|উপরের
    |^위의?\ |상기|보기|上記|前記|上述|^以上|選択肢|ข้างต้น|ทุกข้อ|ไม่มีข้อ""",
    re.VERBOSE,
)
_WHOLE = re.compile(r"(?:hepsi|hiçbiri|semua (?:benar|salah)|[都均皆全](?:不)?(?:对|對|是|正确|正確)|すべて正しい)\W*")
_MID_SENTENCE = re.compile(
    r"(?:\w\S* ){2,}(?:all|none|both|n?either|any|each|some|one|two|three) of (?:these|those) \w"
)
# Every wording in ASCII, here and in `is_positional`, holds one of these words or a lone letter.
_ENGLISH_CUES = (
    "above below foregoing preceding aforementioned previous prior listed mentioned these those them other others all "
    "none both either neither only same option options choice choices answer answers statement statements "
    "alternative alternatives response responses"
)
_CUE_WORDS = frozenset([*_ASCII_AMOUNTS.split(), *_ENGLISH_CUES.split()])
_OVER_A_NUMBER = re.compile(r"\d\w{0,3}以上")
_LETTER = re.compile(r"\b[A-Ja-j]\b(?![+#])")
_AMOUNTS = frozenset({"few", "some", "most", "many", "half", "several"})


def refers_to_others(text: str) -> bool:
    """Whether its wording alone, in any language that is listed here, points at other options."""
    return is_positional(text) or _is_known_pointer(text)


def _is_known_pointer(text: str) -> bool:
    """The wordings that `is_positional` lacks."""
    if len(text) > _LONGEST_POINTER:
        return False
    lower = text.lower()
    is_foreign = _HOW_MANY.search(lower) and _POINTS_UP.search(lower)
    return bool(is_foreign or _ENGLISH.search(lower) or _WHOLE.fullmatch(lower))


def _only_sounds_positional(texts: tuple[str, ...], place: int) -> bool:
    """Whether the rest of the item shows that `is_positional` was misled."""
    text = texts[place]
    if _names_letters(text):
        letters = {letter.upper() for letter in _LETTER.findall(text)}
        in_range = {letter for letter in letters if ord(letter) - ord("A") < len(texts)}
        return not in_range or ("+" in text and len(letters) < 2)  # "E and F" of four options; "C, C++"
    if _OVER_A_NUMBER.search(text):
        return True
    if text.lower().rstrip(".") == "all":
        return any(each.lower().rstrip(".") in _AMOUNTS for each in texts)
    return 2 * place + 1 < len(texts) and bool(_MID_SENTENCE.match(text.lower())) and "above" not in text


_LETTERS = frozenset([*"abcdefghij", "ii", "iii", "iv"])
_LETTERS_AND_DIGITS = _LETTERS | frozenset("123456789")
# Letters and labels outside ASCII. Greek counts only as words or as its first capitals, since formulas are full of it.
_FOREIGN = re.compile("[À-ÖØ-öø-ɏΑΒΓЀ-ỿ①-⑨Ⅰ-Ⅷ\u3040-\uffdc]|[Ά-ώ]{4}")
# These words point only in an option as short as "Same as (A)" or "Any of the others".
_CUES_IN_PROSE, _SHORT = _CUE_WORDS - {"only", "same", "other", "others", "previous", "prior"}, 20
_DIGIT = re.compile(r"\d")
_BRACKETED_LETTER = re.compile(r"\([A-Ja-j]\)")


def referring_places(item: Item) -> list[int]:
    texts = item.texts
    if len(texts) < 2:
        return []
    labels = _LETTERS if _DIGIT.search(texts[0]) and _DIGIT.search(texts[1]) else _LETTERS_AND_DIGITS
    marked = [place for place, option in enumerate(item.options) if option.refers]
    # Most items have no word that could point, and that is far quicker to tell.
    if not any(_cues(" ".join(texts), labels, _CUE_WORDS if min(map(len, texts)) <= _SHORT else _CUES_IN_PROSE)):
        return marked
    return [place for place in range(len(texts)) if place in marked or _points(item.question, texts, place, labels)]


def _cues(text: str, labels: frozenset[str], cues: frozenset[str]) -> tuple[bool, bool]:
    """Whether it could point by its wording, and by labels."""
    if not text.isascii() and _FOREIGN.search(text):
        return True, True
    words = _ascii_words(text)
    has_labels = len(labels.intersection(words)) > 1 or ("(" in text and bool(_BRACKETED_LETTER.search(text)))
    return not cues.isdisjoint(words), has_labels


def _points(question: str, texts: tuple[str, ...], place: int, labels: frozenset[str]) -> bool:
    text = texts[place]
    by_wording, by_labels = _cues(text, labels, _CUE_WORDS if len(text) <= _SHORT else _CUES_IN_PROSE)
    if (by_labels or text.startswith(("Both ", "both "))) and names_neighbours(question, texts, place):
        return True
    if (by_wording or by_labels) and is_positional(text):
        return not _only_sounds_positional(texts, place)
    counted = by_wording and _COUNTED.match(text.lower())
    return by_wording and (_is_known_pointer(text) or bool(counted and _COUNTS[counted[1]] == place))


def names_places(item: Item, place: int) -> bool:
    """Whether an option points at others by label, so that it means something else once they move."""
    texts = item.texts
    return _names_letters(texts[place]) or names_neighbours(item.question, texts, place)


# "All of the above" is the one text that turns up beside ever different options, and nearly always after them.

FEWEST_OCCURRENCES = 3
LEAST_SHARE_LAST = 0.75
# How many ordinary texts in a whole benchmark may be expected to come last that often by luck.
FALSE_ALARMS = 0.05
# "Both of these" comes last but for "Neither of these", so the search is repeated without what it has found.
ROUNDS = 3
FEWEST_STOCK_QUESTIONS = 8
LONGEST_LIST_OF_LABELS = 4  # spaces in it
_WORD = re.compile(r"[^\s.,;:()]+")
_NUMERIC = re.compile(r"\W*\d|\W*$")
# These come last by custom, but mean the same anywhere.
_STANDS_ALONE = re.compile(r"\b(?:information|determined?|insufficient|inadequate)\b|^no \w+$")
_ENDINGS = " .。।"

Texts = tuple[str, ...]


def with_recurrence(items: Sequence[Item]) -> list[Item]:
    """Sets `Option.refers` and `Item.stock_options`. The items have their source's options, in its order."""
    folded = [tuple([text.lower().rstrip(_ENDINGS) for text in item.texts]) for item in items]
    sets = [frozenset(texts) for texts in folded]
    # A set of options that recurs is evidence once, in the order that it first had.
    distinct = dict(zip(reversed(sets), reversed(folded), strict=True))
    pointers = _pointers([texts for texts in distinct.values() if len(texts) > 2])
    stock = _stock_sets(items, sets)
    marked = []
    for item, texts, its_set in zip(items, folded, sets, strict=True):
        if its_set in stock:
            item = replace(item, stock_options=True)
        if len(texts) > 2 and not pointers.isdisjoint(its_set):
            options = (replace(each, refers=text in pointers) for each, text in zip(item.options, texts, strict=True))
            item = replace(item, options=tuple(options))
        marked.append(item)
    return marked


def _stock_sets(items: Sequence[Item], sets: Sequence[frozenset[str]]) -> set[frozenset[str]]:
    """Small numbers recur because there are few of them, and more can always be added."""
    counts = Counter(sets)
    questions = defaultdict(set)
    for item, texts in zip(items, sets, strict=True):
        if counts[texts] >= FEWEST_STOCK_QUESTIONS and len(texts) > 1:
            questions[texts].add(item.question)
    return {
        texts
        for texts, asked in questions.items()
        if len(asked) >= FEWEST_STOCK_QUESTIONS and not all(map(_NUMERIC.match, texts))
    }


def _pointers(lists: list[Texts]) -> set[str]:
    counts = Counter([text for texts in lists for text in texts])
    tries = Counter(count for text, count in counts.items() if count >= FEWEST_OCCURRENCES and not _NUMERIC.match(text))
    found: set[str] = set()
    proven: set[str] = set()
    for _ in range(ROUNDS):
        lasts = Counter([texts[-1] for texts in lists])
        likely = {
            text
            for text, last in lasts.items()
            if last >= max(FEWEST_OCCURRENCES, LEAST_SHARE_LAST * counts[text])
            and not (text in found or _NUMERIC.match(text) or _STANDS_ALONE.search(text))
        }
        sizes = defaultdict(list)
        for texts in lists:
            # Where options are in alphabetical order, "zinc" comes last for that reason.
            if texts[-1] in likely:
                sizes[texts[-1]].append(1 if sorted(texts) == list(texts) else len(texts))
        new = {text for text in likely if _is_no_luck(sizes[text], counts[text], tries)}
        if not new:
            break
        proven |= new
        found |= new | _variants(proven, [text for text, last in lasts.items() if 2 * last >= counts[text]])
        lists = [_without_tail(texts, found) for texts in lists]
    return found


def _is_no_luck(sizes: list[int], count: int, tries: Counter[int]) -> bool:
    """`sizes` has the number of options wherever the text came last, or 1 where that is no surprise."""
    rivals = sum(number for times, number in tries.items() if times >= count)
    return comb(count, len(sizes)) * rivals / prod(sizes) <= FALSE_ALARMS


def _variants(proven: set[str], lasts: list[str]) -> set[str]:
    """Rarer wordings: made of the proven texts' words or labels, or beginning with one of those texts."""
    words = {word for text in proven for word in _WORD.findall(text)}
    openings = tuple(text for text in proven if len(text.split()) > 2)
    # Labels in a script that `labels` knows are found there, with more care.
    labels = {word for word in words if len(word) == 1 and word.isalpha() and not labels_in(word)}
    variants = {text for text in lasts if text.startswith(openings)}
    for text in lasts:
        may_list_labels = bool(labels) and text.count(" ") <= LONGEST_LIST_OF_LABELS
        if may_list_labels or text.partition(" ")[0] in words:
            its_words = set(_WORD.findall(text))
            lone = {word for word in its_words if len(word) == 1}
            is_made_of_them = len(its_words) > 1 and its_words != lone and its_words <= words
            lists_labels = len(lone) > 1 and not lone.isdisjoint(labels) and all(map(str.isalpha, its_words))
            if is_made_of_them or (may_list_labels and lists_labels):
                variants.add(text)
    return variants


def _without_tail(texts: Texts, found: set[str]) -> Texts:
    while len(texts) > 2 and texts[-1] in found:
        texts = texts[:-1]
    return texts
