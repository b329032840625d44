"""Faults in an item's text: broken characters, and references to what it does not hold."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from benchrefresh.common.findings import FindingKind
from benchrefresh.common.items import Finding, Item
from benchrefresh.common.wording import excerpt
from benchrefresh.sources.options.labels import alphabets_of, labels_in


class Cued(NamedTuple):
    """A slow pattern, and words of which every match holds one."""

    words: tuple[str, ...]  # in lower case
    pattern: re.Pattern[str]

    def search(self, text: str, lower: str) -> re.Match[str] | None:
        return self.pattern.search(text) if any(map(lower.__contains__, self.words)) else None


_PICTURE = (
    r"(?:figure|diagram|picture|image|(?:photo)?micrograph|photo(?:graph)?|graph|chart|illustration|drawing|map"
    r"|exhibit|circuit|sketch|cartoon|(?:scatter|box|dot)\ ?plot|histogram)"
)
_NAMES_A_PICTURE = re.compile(
    rf"""\b{_PICTURE}s?\s+(?:above|below|shown|(?:at|on|to)\ the\ (?:right|left))\b(?!\s+(?:the|a|an|that|to)\b)
    | \b(?:following|above|accompanying|adjacent|attached)\s+(?:figure|diagram|picture|image|graph|photograph)\b
    | \b(?:shown|seen|illustrated|depicted|given|indicated|demonstrated|presented|displayed)\s+[io]n\s+
        (?:(?:the|this)\s+)?(?:(?:first|second|provided|given)\s+)?(?:{_PICTURE}s?\b(?!\s+of)|fig\b)
    | \b(?:see|refer(?:ring)?\ to|according\ to)\s+(?:the\s+)?
        (?:figure|diagram|picture|graph|chart|fig|(?<=see\ )(?:image|photo|photograph|exhibit))\b
    | \b[io]n\ this\ (?:figure|diagram|picture|photograph)\b
    | (?<!sig\.)(?<!sig\.\ )\b(?:fig\.|(?-i:Figure))\s*[A-Z]?\d
    | \b(?:fig\.|figures?|(?-i:Image|Photograph|Exhibit))\ (?-i:[A-H])\b(?![-'’])
    | <img\b | <image\ ?\d*> | !\[[^\]\n]{{0,100}}\]\( | \\includegraphics""",
    re.IGNORECASE | re.VERBOSE,
)
_PICTURES = Cued(
    ("fig", "diagram", "picture", "image", "graph", "chart", "photo", "illustration", "drawing", "map", "exhibit",
     "circuit", "sketch", "cartoon", "plot", "histogram", "<img", "!["),
    _NAMES_A_PICTURE,
)  # fmt: skip
_MARKED = re.compile(r"\b(?:indicated|marked|shown|labell?ed|identified) (?:by|with) (?:the|an?) (?:\w+ )?arrows?\b")
# Whatever it is called, a thing that "is shown", with nothing after to show it, is missing.
_ANNOUNCED = re.compile(
    r"(?:\b(?:is|are|as|and)\s+(?:also\s+)?|\()(?:shown|pictured|depicted|illustrated|displayed)"
    r"(?:\s+(?:below|here))?(?=\s*(?:\)|\.(?:\s|$)))"
)
_ANNOUNCING_WORDS = ("shown", "pictured", "depicted", "illustrated", "displayed")
_DRAWN = re.compile(rf"\b(?:{_PICTURE}|x.ray|radiograph|scan|smear|ultraso\w+|ECG|EKG|MRI|CT)s?\b", re.IGNORECASE)
_SENTENCE_START = re.compile(r".*(?:[.?!]\s|\n)", re.DOTALL)
# What follows an announcement is taken for the table or listing itself if it has lines, or figures, of its own.
_LISTING = re.compile(r"\n.*\n|^\W*[^.?]*(?:[=|{:]|\d[^.?]*\d[^.?]*\d)", re.DOTALL)
_IN_OTHER_SCRIPTS = re.compile(
    r"""如[下上左右]?[图圖](?![书書]) | [下上左右][图圖図](?:所示|中|[为為是にのはを]) | [见見][图圖] | [图圖]中所示
    | (?:図|写真|画像|像|標本|グラフ)[^。\n]{0,20}?(?:を|は)[^。\n]{0,6}?示す。 | を別に示す
    | (?<![\u4e00-\u9fff])図(?:のよう|に示)
    | (?:다음|아래|위)\ ?(?:그림|사진) | 그림과\ 같 | (?:사진|그림)이다\.
    | \b[Нн]а\ рис(?:унке|\.) | см\.\ рис | \bفي\ الشكل\ (?:التالي|المجاور|المقابل|أدناه) | شکل\ (?:زیر|مقابل|روبرو)
    | दिए\ गए\ चित्र | चित्र\ में\ (?:दिखा|दर्शा) | [Hh]ình\ (?:vẽ\ )?(?:bên|dưới|sau)""",
    re.VERBOSE,
)
_IN_OTHER_LANGUAGES = re.compile(
    r"""\b(?:siguiente|seguinte|seguente)\ (?:figura|imagen|imagem|immagine)
    | \b(?:figura|imagen|imagem|immagine)\ (?:siguiente|adjunta|abaixo|acima|a\ seguir|seguente|sottostante)
    | \b(?:muestra\ en\ la|mostrad[oa]\ (?:en\ la|na)|mostrat[oa]\ in)\ (?:figura|imagen|imagem)
    | \b(?:figure|image)\ (?:ci-(?:dessous|dessus|contre)|suivante)
    | \b(?:folgenden?|siehe|in\ der)\ abbildung | \bgambar\ (?:berikut|di\ (?:bawah|atas|samping))""",
    re.VERBOSE,
)
_FOREIGN_PICTURES = Cued(("figur", "image", "immagine", "abbildung", "gambar"), _IN_OTHER_LANGUAGES)
_OTHER_SCRIPT = re.compile("[ì\u0400-\u0dff\u3040-\ud7ff]")
_DRAWN_IN_TEXT = ("[asy]", "\\begin{tikzpicture}", "<svg")


def missing_picture(question: str, lower: str) -> str | None:
    """The words that point at it."""
    holds = lower.__contains__
    match = (
        _PICTURES.search(question, lower)
        or _FOREIGN_PICTURES.search(lower, lower)
        or ("arrow" in lower and _MARKED.search(question))
        or (not question.isascii() and _OTHER_SCRIPT.search(question) and _IN_OTHER_SCRIPTS.search(question))
    )
    words = match[0] if match else _empty_announcement(question) if any(map(holds, _ANNOUNCING_WORDS)) else None
    return None if words is None or any(map(holds, _DRAWN_IN_TEXT)) else words


def _empty_announcement(question: str) -> str | None:
    for match in _ANNOUNCED.finditer(question):
        window = max(match.start() - 200, 0)
        before = _SENTENCE_START.match(question, window, match.start())
        sentence = question[before.end() if before else window : match.end()]
        if _DRAWN.search(sentence) or not _LISTING.search(question[match.end() + 1 :].strip()[:400]):
            return sentence
    return None


_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ufdd0-\ufdef\ufffd-\uffff]")
# What is left of \times, \text or \neq in JSON that lost a backslash.
_LOST_BACKSLASH = re.compile(r"\t(?=imes|ext\{|heta|au\b|an\b|ilde)|\n(?=eq\b|abla\b|otin\b)")
# UTF-8 that was read as Windows-1252, or as Mac Roman, and saved again.
_MOJIBAKE = re.compile(
    "â€|Ã[\xa0-\xbf—]|Â[\xa0-\xbf]|Î[\xb1-\xbf]|âˆ|â‰|ï»¿|‚Ä[ìîòôúù¶¢]|Ôªø|√[©®™´†°¢£§•ßÆØ±≥¥ºüñúÑâ]|√(?<=[A-Za-z]{2}√)[∂∫≠∏]"
)
_PRIVATE = re.compile("[\ue000-\uf8ff]")
_CONTEXT = re.compile(
    r"""\b(?:according\ to|based\ on|in|from)\s+(?:the|this)\s+(?:passage|excerpt)\b(?!\s+(?:of|from)\b)
    | \b(?:passage|excerpt|table|information|data|text|scenario|case)\s+(?:above|below)\b
    | \babove\s+(?:passage|excerpt|table|information|data|scenario|case)\b""",
    re.IGNORECASE | re.VERBOSE,
)
_OTHER_ITEM = re.compile(
    r"\b(?:previous|preceding)\s+(?:question|problem|exercise)\b"
    r"|\b(?:in|of|from|to|see)\s+(?:question|problem|exercise|example)\s+\d",
    re.IGNORECASE,
)
_CONTEXTS = Cued(("passage", "excerpt", "above", "below"), _CONTEXT)
_OTHER_ITEMS = Cued(("question", "problem", "exercise", "example"), _OTHER_ITEM)
# A question that is longer, or has lines of its own, is likely to hold the passage or table that it names.
LONGEST_WITHOUT_CONTEXT = 200


_STATED_ANSWER = re.compile(
    r"[\[【](?:(?:Correct )?Answer|Explanation|Analysis|答案|解析)[\]】]"
    r"|A(?:nswer|ns\.?|NSWER) ?[:：] ?\(?[A-E]\)?(?=$|[.;]| +Expl)|答案[:：] ?[A-E]"
    r"|(?<=[.;] )Explanation: "
)
_LIST_OF_LABELS = re.compile(
    r"(?:[\s,;.&()（）、>→-]|and|then|only|both|[1-9](?![.\d]\d|\d)|[IV]{1,4}\b|[①-⑨]|[A-H]\b)+", re.I
)
_ASKS_OF_A_LIST = re.compile(
    r"following \w+s\b|\bstatements\b|\barrange\b|\bgiven below|\bthese \w+s\b|下列|以下", re.I
)


def _lacks_its_list(item: Item) -> bool:
    """Options such as "2, 1, 3" or "I and II only", with a question too bare to hold what they number."""
    if len(item.options) < 2 or not all(map(_LIST_OF_LABELS.fullmatch, item.texts)):
        return False
    lists = [[label.text for label in labels_in(text)] for text in item.texts]
    used = {label for each in lists for label in each}
    is_run = any(used == set(alphabet[: len(used)]) for alphabet in alphabets_of(list(used)))
    combines = 2 * sum(len(set(each)) == len(each) > 1 for each in lists) >= len(lists)
    asks = _ASKS_OF_A_LIST.search(item.question)
    is_bare = asks and len(item.question) - asks.end() < LONGEST_WITHOUT_CONTEXT // 2 and "\n" not in item.question
    return bool(is_run and combines and is_bare) and len(used & {each.text for each in labels_in(item.question)}) < 2


def text_findings(item: Item) -> Iterator[Finding]:
    question = item.question
    whole = " ".join([question, *item.texts])
    if not whole.isprintable() and (broken := _CONTROL.search(whole) or _LOST_BACKSLASH.search(whole)):
        detail = f"holds the character {broken[0]!r}: a lost backslash, or a wrong encoding?"
        yield Finding(item.source_id, FindingKind.CONTROL_CHARACTER, detail, needs_review=True)
    if not whole.isascii() and (garbled := _MOJIBAKE.search(whole) or _PRIVATE.search(whole)):
        around = whole[max(garbled.start() - 10, 0) : garbled.end() + 10]
        detail = f"{excerpt(around)} looks like text read in a wrong encoding or font"
        yield Finding(item.source_id, FindingKind.GARBLED_TEXT, detail, needs_review=True)
    lower = question.lower()
    if leak := _STATED_ANSWER.search(whole):
        detail = f"{excerpt(whole[leak.start() :])} looks like the answer, left in the item"
        yield Finding(item.source_id, FindingKind.ANSWER_IN_TEXT, detail, needs_review=True)
    if item.pictures:  # which may hold any table, list or passage
        return
    if _lacks_its_list(item):
        detail = f"its options, such as {excerpt(item.texts[0])}, number a list that it does not hold"
        yield Finding(item.source_id, FindingKind.MISSING_CONTEXT, detail, needs_review=True)
        return
    if figure := missing_picture(question, lower):
        detail = f"refers to a picture that it does not hold: {excerpt(figure)}"
        yield Finding(item.source_id, FindingKind.MISSING_FIGURE, detail, needs_review=True)
    is_bare = len(question) <= LONGEST_WITHOUT_CONTEXT and "\n" not in question
    reference = is_bare and _CONTEXTS.search(question, lower)
    if reference := reference or _OTHER_ITEMS.search(question, lower):
        detail = f"refers to text that it does not hold: {excerpt(reference[0])}"
        yield Finding(item.source_id, FindingKind.MISSING_CONTEXT, detail, needs_review=True)
