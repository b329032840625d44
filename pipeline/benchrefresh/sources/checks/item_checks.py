"""Faults in one item: in its options, in its characters, and references to what it does not hold."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from benchrefresh.common.findings import FindingKind
from benchrefresh.common.items import LETTERS, Finding, Item
from benchrefresh.common.wording import excerpt
from benchrefresh.sources.options.equivalence import LONGEST_FORMULA, hold_equal_formulas, meaning, same_answer
from benchrefresh.sources.options.labels import alphabets_of, bare_letters, labels_in
from benchrefresh.sources.options.quantities import are_far_apart
from benchrefresh.sources.options.references import referring_places

_RADICALS = ("sqrt", "frac", "cbrt", "√", "∛", "π", "^(1/", "^{1/", "\\pi", "*pi", "pi/")
# An operator after or before a lone letter that is no unit. It is found by the operator, which is quicker.
_ALGEBRA = re.compile(
    r"[-+*/^²³(−×·](?:(?<=[a-z].)(?<![a-zA-Z]..)(?<!\d ..)(?<![a-zA-Z]/..)|(?<=[a-z] .)(?<![a-zA-Z]...)(?<!\d ...)"
    r"|(?<![a-zA-Z]/)(?<!\() ?[\d.]{0,20}[a-z]\b)"
)
LONGEST_VALUE = 80
_VALUE_START = re.compile(
    r"(?:(?:the|an?) )?(?:[-+ .]*\d|minus|negative|half|quarter|zero|one|tw[eo]|three|thirt|four|forty|fi[fv]|six|seven"
    r"|eigh|nine|ten\b|eleven)",
    re.IGNORECASE,
)
_ARTICLE = re.compile(r"\n(?:the|an?) ")
_FIGURE = re.compile(r"-?[0-9][0-9,.]*")
_FRACTION = re.compile(r"frac|[/⁄] ?\d")
_POWER = re.compile(r"[\^eE] ?[({]?[-+]?[0-9]+")
_LATEX = re.compile(r"\\[a-zA-Z(]")
# What a spreadsheet makes of 1/2, 1e5 and -x.
_SPREADSHEET_DAMAGE = re.compile(
    r"\d\d?-(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)|(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)-\d\d"
    r"|\d\.\d\dE[-+]\d\d|#(?:NAME\?|VALUE!|REF!|DIV/0!|NUM!|ERROR!)|Err:\d{3}|\d{4}-\d\d-\d\d 00:00:00"
)
_FORMATS: dict[tuple[str, str], Callable[[str], bool]] = {
    ("ends with a full stop", "ends without a full stop"): lambda text: (
        text[-1] in ".。" and text[-2:] not in (" .", "..")
    ),
    ("begins in lower case", "begins with a capital"): lambda text: text[0].islower(),
    ("uses LaTeX", "uses no LaTeX"): lambda text: "\\" in text and bool(_LATEX.search(text)),
}
_MARK = re.compile(
    r"^\*[^*]+$|^[^*]{4,} ?\*$|^\*\*.+\*\*$|[✓✔]|[(\[](?:correct|right answer|correct answer)[)\]]", re.I
)


Flaw = tuple[FindingKind, str, bool]  # with its detail, and whether it needs review


def item_findings(item: Item, *, before_expansion: bool) -> list[Finding]:
    return [Finding(item.source_id, *flaw) for flaw in (*_option_flaws(item, before_expansion), *_text_flaws(item))]


def _option_flaws(item: Item, before_expansion: bool) -> Iterator[Flaw]:
    texts = item.texts
    if len(texts) < 2 and not (item.open_answer and before_expansion):
        yield FindingKind.TOO_FEW_OPTIONS, "it has one option", True
    repeats, equals, involves_key = [], [], False
    for (one, first), (other, second) in combinations(enumerate(texts), 2) if _may_repeat(texts) else ():
        if first == second:
            repeats.append(f"{LETTERS[one]} and {LETTERS[other]} are both {excerpt(first)}")
        elif same_answer(first, second):
            equals.append(f"{excerpt(first)} and {excerpt(second)} are equal")
            involves_key |= item.key_text in (first, second)
    if repeats:
        yield FindingKind.DUPLICATE_OPTION, "; ".join(repeats), True
    if equals:
        yield FindingKind.EQUIVALENT_OPTION, "; ".join(equals), involves_key
    if places := referring_places(item):
        yield FindingKind.POSITIONAL_OPTION, f"{excerpt(texts[places[0]])} refers to other options", False
    if not item.pictures and (letters := bare_letters(texts)):
        yield _of_bare_letters(item, letters)
    if cue := _format_cue(texts, item.key_index):
        yield FindingKind.FORMAT_CUE, f"only the key {cue}", False
    damaged = list(filter(_SPREADSHEET_DAMAGE.fullmatch, texts))
    if damaged and (len(damaged) < len(texts) or damaged[0][0] in "#E"):
        detail = f"{excerpt(damaged[0])} looks like a spreadsheet's rewriting of a fraction, number or formula"
        yield FindingKind.SPREADSHEET_DAMAGE, detail, True


def _of_bare_letters(item: Item, letters: list[str]) -> Flaw:
    if not set(letters) <= {label.text for label in labels_in(item.question)}:
        detail, needs_review = "and the question does not say what they stand for", True
    elif letters != sorted(letters):
        detail, needs_review = "from the question, in another order than the letters that they are shown under", True
    else:
        detail, needs_review = "from the question, so they cannot be shuffled or added to", False
    return FindingKind.BARE_LETTERS, f"the options are bare letters {detail}", needs_review


def _may_repeat(texts: Sequence[str]) -> bool:
    """False of most items, and far quicker to tell than to compare every pair."""
    whole = "\n".join(texts)
    is_short = min(map(len, texts)) <= LONGEST_FORMULA
    if is_short and (_ALGEBRA.search(whole) or any(map(whole.__contains__, _RADICALS))) and hold_equal_formulas(texts):
        return True
    if _differ_in_words(texts) or _differ_in_digits(texts):
        return False
    plain, quantities = zip(*map(meaning, texts), strict=True)
    return len(set(plain)) < len(texts) or not are_far_apart([quantity for quantity in quantities if quantity])


def _differ_in_words(texts: Sequence[str]) -> bool:
    """Plain texts with no values to compare are one answer only by case, spacing, a full stop or a leading article."""
    whole = "".join(texts)
    is_plain = whole.isascii() and "\\" not in whole and "$" not in whole and whole.isprintable()
    if not is_plain or sum(len(text) <= LONGEST_VALUE for text in filter(_VALUE_START.match, texts)) > 1:
        return False
    bare = _ARTICLE.sub("\n", "\n".join(["", *texts]).lower()).replace(" ", "").split("\n")[1:]
    return len({text.rstrip(".") for text in bare}) == len(texts)


def _differ_in_digits(texts: Sequence[str]) -> bool:
    """Whether they are one wording with other digits in it, whatever the powers of ten: "2e3 m, $40"."""
    frame = _FIGURE.sub("0", texts[0])
    if any(_FIGURE.sub("0", text) != frame for text in texts[1:]) or _FRACTION.search(whole := "\0".join(texts)):
        return False
    return len(set(_POWER.sub("", whole).replace("0", "").replace(",", "").replace(".", "").split("\0"))) == len(texts)


def _format_cue(texts: Sequence[str], key: int) -> str | None:
    if len(texts) > 1 and _MARK.search(texts[key]) and sum(bool(_MARK.search(text)) for text in texts) == 1:
        return "carries a mark"
    if len(texts) < 3:
        return None
    others = [*texts[:key], *texts[key + 1 :]]
    for (with_it, without_it), has in _FORMATS.items():
        key_has = has(texts[key])
        if has(others[0]) != key_has and all(has(text) != key_has for text in others):
            is_about_case = "case" in with_it
            if not is_about_case or all(text[0].isalpha() and text[0].isupper() != text[0].islower() for text in texts):
                return with_it if key_has else without_it
    return None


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


def _missing_picture(question: str, lower: str) -> str | None:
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


_HEADING = r"(?:(?:Correct )?Answer|Explanation|Analysis|答案|解析)[\]】]"
# Each branch begins with a plain character, so that the search skips to those.
_STATED_ANSWER = re.compile(
    rf"\[{_HEADING}|【{_HEADING}"
    r"|A(?:nswer|ns\.?|NSWER) ?[:：] ?\(?[A-E]\)?(?=$|[.;]| +Expl)|答案[:：] ?[A-E]"
    r"|Explanation: (?<=[.;] Explanation: )"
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


def _text_flaws(item: Item) -> Iterator[Flaw]:
    question = item.question
    whole = " ".join([question, *item.texts])
    if not whole.isprintable() and (broken := _CONTROL.search(whole) or _LOST_BACKSLASH.search(whole)):
        detail = f"holds the character {broken[0]!r}: a lost backslash, or a wrong encoding?"
        yield FindingKind.CONTROL_CHARACTER, detail, True
    if not whole.isascii() and (garbled := _MOJIBAKE.search(whole) or _PRIVATE.search(whole)):
        around = whole[max(garbled.start() - 10, 0) : garbled.end() + 10]
        yield FindingKind.GARBLED_TEXT, f"{excerpt(around)} looks like text read in a wrong encoding or font", True
    lower = question.lower()
    if leak := _STATED_ANSWER.search(whole):
        detail = f"{excerpt(whole[leak.start() :])} looks like the answer, left in the item"
        yield FindingKind.ANSWER_IN_TEXT, detail, True
    if item.pictures:  # which may hold any table, list or passage
        return
    if _lacks_its_list(item):
        detail = f"its options, such as {excerpt(item.texts[0])}, number a list that it does not hold"
        yield FindingKind.MISSING_CONTEXT, detail, True
        return
    if figure := _missing_picture(question, lower):
        yield FindingKind.MISSING_FIGURE, f"refers to a picture that it does not hold: {excerpt(figure)}", True
    is_bare = len(question) <= LONGEST_WITHOUT_CONTEXT and "\n" not in question
    reference = is_bare and _CONTEXTS.search(question, lower)
    if reference := reference or _OTHER_ITEMS.search(question, lower):
        yield FindingKind.MISSING_CONTEXT, f"refers to text that it does not hold: {excerpt(reference[0])}", True
