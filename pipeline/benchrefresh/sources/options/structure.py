"""Options whose meaning depends on the other options, so that they cannot be shuffled or added to."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from benchrefresh.common.items import LETTERS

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
# Every match of the two patterns holds one of these words, and looking for them is ten times faster.
_LETTER_WORDS = frozenset("abcdefghij")
_POINTING_WORDS = frozenset(
    {"above", "below", "foregoing", "preceding", "aforementioned", "these", "those", "anteriores", "genannten"}
)
_OPENING_WORDS = ("all", "none", "both", "neither", "either", "nither", "any", "each", "some", "one", "two", "three")
_OPENINGS = (*_OPENING_WORDS, "combination", "1 ", "2 ", "3 ")
_LETTER_CUES = frozenset(
    {"option", "options", "choice", "choices", "answer", "answers", "alternative", "alternatives"}
    | {"both", "either", "neither", "only", "same"}
)
_ASCII_WORDS = bytes(code if chr(code).isalnum() and code < 128 else 32 for code in range(256)).lower()
_DENIES = re.compile(r"\b(?:none|n[e]?ither|nor|ninguna|nenhuma|ничего|ни|keine|aucune)\b|[都均皆全]不", re.IGNORECASE)
_CALLS_FALSE = re.compile(r"\b(?:incorrect|false|wrong|untrue|not)\b", re.IGNORECASE)
_LABEL_PREFIX = re.compile(r"\s*(?:\(([A-Z])\)|([A-Z])\)|([A-Z])\.(?=\s))")
_JOINING_WORDS = frozenset(
    {"and", "or", "nor", "not", "but", "only", "both", "neither", "either", "none", "all", "is", "are"}
    | {"statement", "statements", "correct", "incorrect"}
)
_CLOSED_WORDS = _JOINING_WORDS | (
    {"true", "false", "yes", "no", "wrong", "right", "valid", "invalid", "uncertain", "unknown", "maybe"}
    | {"i", "ii", "iii", "iv", "v", "vi", "vii", "viii"}
    | {"vrai", "faux", "oui", "non", "richtig", "wahr", "falsch", "ja", "nein", "verdadero", "falso", "sí"}
    | {"да", "нет", "верно", "неверно", "对", "错", "是", "否", "正确", "错误"}
)
_DIRECTION = re.compile(
    r"(?:(?:it|they|will|would)\s+)*(?:(?:increase|decrease|rise|fall)s?|(?:remain|stay)s?\s+(?:the\s+same|constant)"
    r"|(?:(?:remains?|is|be)\s+)?unchanged|(?:do(?:es)?\s+)?not?\s+change)\W*",
    re.IGNORECASE,
)
_NUMBERED_STATEMENTS = re.compile(r"(?<![\w.])1[.):]\s*[^\W\d].*(?<!\d)2[.):]\s*[^\W\d]", re.DOTALL)
# An option that refers to others does so near its start.
_LONGEST_REFERENCE = 200


class OptionReference(NamedTuple):
    """What an option such as "Both A and B" says about the others."""

    places: tuple[int, ...]
    affirms: bool  # that they are right, or else that they are wrong


def ascii_words(text: str) -> list[str]:
    return text.encode("ascii", "replace").translate(_ASCII_WORDS).decode().split()


def _names_letters(start: str, words: list[str]) -> bool:
    if _LETTER_WORDS.isdisjoint(words):
        return False
    likely = words[0] in _LETTER_WORDS or words[0] in ("all", "none") or "(" in start
    return (likely or not _LETTER_CUES.isdisjoint(words)) and bool(_NAMES_LETTERS.search(start))


def names_letters(text: str) -> bool:
    """Whether an option points at others by letter, like "Both A and B"."""
    start = text[:_LONGEST_REFERENCE]
    return _names_letters(start, ascii_words(start))


def is_positional(text: str) -> bool:
    """Whether an option points at others, by letter or like "All of the above"."""
    start = text[:_LONGEST_REFERENCE]
    words = ascii_words(start)
    if _names_letters(start, words):
        return True
    likely = not start.isascii() or not _POINTING_WORDS.isdisjoint(words) or start[:11].lower().startswith(_OPENINGS)
    return likely and bool(_NAMES_THE_REST.search(start))


def reference(texts: Sequence[str], place: int) -> OptionReference | None:
    """The options that one option speaks of, or None if it stands alone."""
    bare = without_labels(texts) or texts
    text = bare[place]
    if not is_positional(text):
        return None
    places = [other for other, each in enumerate(bare) if not is_positional(each)]
    if names_letters(text):
        named = ascii_words(re.split(r"(?i)\bbut\b", text)[0])
        places = [other for other in places if LETTERS[other].lower() in named]
        text = re.split(r"(?i)\bbut\b", text)[0]
    return OptionReference(tuple(places), affirms=bool(_DENIES.search(text)) == bool(_CALLS_FALSE.search(text)))


def without_labels(texts: Sequence[str]) -> list[str] | None:
    """The options without "(A)", "(B)" and so on, or None unless each begins with its own."""
    stripped = []
    for letter, text in zip(LETTERS, texts, strict=False):
        match = _LABEL_PREFIX.match(text)
        if not match or letter not in match.groups() or not text[match.end() :].strip():
            return None
        stripped.append(text[match.end() :].removeprefix(" "))
    return stripped if len(stripped) > 1 else None


def is_closed_set(texts: Sequence[str], question: str = "") -> bool:
    """Whether the options only combine truth values, directions or numbered statements: "True, False", "I and II"."""
    word_lists = [re.findall(r"\w+", text.lower()) for text in texts]
    allowed = _CLOSED_WORDS
    if _NUMBERED_STATEMENTS.search(question) or any("only" in words or "statement" in words for words in word_lists):
        allowed |= frozenset("123456789")
    if all(words and allowed.issuperset(words) for words in word_lists):
        return True
    # Up, down and unchanged leave nothing else that could happen.
    return sum(bool(_DIRECTION.fullmatch(text)) for text in texts) >= 3


LONGEST = 90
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
_COUNTED = re.compile(r"all (three|four|five)\b(?: \w+){1,2}\W*$")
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
_BLANKET = re.compile(
    r"(?:all|none) (?:of )?(?:the |these )?(?:above|these|them|foregoing|options|choices|answers)\b"
    r"(?!.*\b(?:except|but|two|three|four|[b-j1-9])\b)",
    re.IGNORECASE | re.DOTALL,
)
_MID_SENTENCE = re.compile(
    r"(?:\w\S* ){2,}(?:all|none|both|n?either|any|each|some|one|two|three) of (?:these|those) \w"
)
# Every wording in ASCII, here and in `is_positional`, holds one of these words or a lone letter.
_ENGLISH_CUES = (
    "above below foregoing preceding aforementioned previous prior listed mentioned these those them other others all "
    "none both either neither only same option options choice choices answer answers statement statements "
    "alternative alternatives response responses"
)
_AMOUNT_WORDS = frozenset(_ASCII_AMOUNTS.split())
CUE_WORDS = _AMOUNT_WORDS.union(_ENGLISH_CUES.split())
_OVER_A_NUMBER = re.compile(r"\d\w{0,3}以上")
_LETTER = re.compile(r"\b[A-Ja-j]\b(?![+#])")
_AMOUNTS = frozenset({"few", "some", "most", "many", "half", "several"})


def refers_to_others(text: str) -> bool:
    """Whether its wording alone, in any language that is listed here, points at other options."""
    return is_positional(text) or is_known_pointer(text)


def is_known_pointer(text: str) -> bool:
    """The wordings that `is_positional` lacks."""
    if len(text) > LONGEST:
        return False
    lower = text.lower()
    if _ENGLISH.search(lower) or _WHOLE.fullmatch(lower):
        return True
    may_be_foreign = not lower.isascii() or not _AMOUNT_WORDS.isdisjoint(ascii_words(lower))
    return may_be_foreign and bool(_HOW_MANY.search(lower) and _POINTS_UP.search(lower))


def counts_those_before(text: str, place: int) -> bool:
    """As in "all three places", after three options."""
    match = _COUNTED.match(text.lower())
    return match is not None and _COUNTS[match[1]] == place


def is_blanket(text: str) -> bool:
    """Whether it speaks of all the others, or of none, without counting them or singling one out."""
    return bool(_BLANKET.match(text))


def only_sounds_positional(texts: tuple[str, ...], place: int) -> bool:
    """Whether the rest of the item shows that `is_positional` was misled."""
    text = texts[place]
    if names_letters(text):
        letters = {letter.upper() for letter in _LETTER.findall(text)}
        in_range = {letter for letter in letters if ord(letter) - ord("A") < len(texts)}
        return not in_range or ("+" in text and len(letters) < 2)  # "E and F" of four options; "C, C++"
    if _OVER_A_NUMBER.search(text):
        return True
    if text.lower().rstrip(".") == "all":
        return any(each.lower().rstrip(".") in _AMOUNTS for each in texts)
    return 2 * place + 1 < len(texts) and bool(_MID_SENTENCE.match(text.lower())) and "above" not in text
