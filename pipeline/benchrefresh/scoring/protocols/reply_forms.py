"""Restates a reply in the plain English form that the default reader knows.

Releases ship this file for other harnesses, so it imports the standard library alone.
"""

import re
from collections.abc import Iterator

NEXT_QUESTION = re.compile(r"\n(?:问题|题目|問題|질문|Вопрос|Pregunta|Pergunta|Frage|Domanda) ?\d*[:.]")
_TAG = re.compile(
    r"""<\|?(/?)([^\W\d][\w:-]{1,30}|[biu])(?: \w+="[^"<>]*")*\|?>|\[(/?)([A-Za-z_]{4,30})\]|◁(/?)(\w{3,30})▷"""
)
_TAG_NAME = re.compile(r"(?:(begin|start|end)[_-](?:of[_-])?)?(.+)")
_PRIVATE = re.compile("think|thought|scratch|monologue|思考")
_REASONING = re.compile("reason|reflect|analy|rationale|explanation")
_ANSWER_TAG = re.compile(r"answer|^(?:final|ans|box|choice|option|letter|result|verdict)$")
_FORMATTING = re.compile(
    r"[a-z][a-z\d]?|strong|span|div|code|mark|su[bp]|eo[a-z]|response|output|solution|assistant|body|html"
)
_FINAL_CHANNEL = re.compile(r"<\|channel\|>final<\|message\|>|assistantfinal|<channel\|>")
_OTHER_CHANNEL = re.compile(r"<\|channel\|?>(?:analysis|thought|thinking|commentary)")
_END_OF_TURN = re.compile(
    r"<[|｜][\w▁]{0,12}(?:end|eot|return|END)[\w▁]{0,16}[|｜]>\s*$|<(?:end_of_turn|turn\||eos|/s)>\s*$"
)

_PLAIN_FORMS = str.maketrans(
    {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}
    | {"【": "[", "】": "]", "。": ". "}
    | dict.fromkeys("「」『』«»“”„", '"')
    | dict.fromkeys("\u3000\u00a0\u202f", " ")
    | dict.fromkeys("\u200b\u200e\u200f\ufeff", "")
)
_ARABIC_LABEL = re.compile(r"(?<=:)[ *(]*([أبجد])(?!\w)\)?")
_BOXED_OPTION = re.compile(r"\\boxed\{\s*(?:\(([A-Z])\)|([A-Z])[).:])[\s\\][^\n]{0,300}\}")
_WRAPPED_LETTER = re.compile(r"(?<![\w*])\*(\(?[A-Z]\)?)\*(?![\w*])|\[\[([A-Z])\]\]|<([A-Z])>")
_OPTION_HEADING = re.compile(r"^Option \(?([A-Z])[:.)]+ ", re.MULTILINE)
_HEADING = re.compile(r"^[# ]*((?:[^\W\d]+ ){0,2}[^\W\d]+)[ \t]*$(?=\s+\S)", re.MULTILINE)

_ASCII_WORDS = (
    "respuesta", "resposta", "risposta", "antwort", "antwoord", "odpowied", "cevap", "cevab", "jawaban", "jawapan",
    "svar", "jibu", "vastaus", "opcion correcta", "alternativa correta", "opzione corretta", "richtige option",
)  # fmt: skip
_ANSWER_WORDS = "|".join(_ASCII_WORDS) + (
    "|答案|答え|正解|正答|解答|回答|答(?=:)|정답|답변|답(?=[은:])|ответ|відповідь|réponse|lösung|odpově|yanıt|đáp án"
    "|câu trả lời|คำตอบ|उत्तर|जवाब|উত্তর|إجابة|جواب|پاسخ|תשובה|απάντηση|răspuns|válasz|opción correcta|opção correta"
    "|(?:正确|正確|最佳|最合适|最恰当|符合题意)的?(?:选项|選項|选择|一项|(?=[是为]))|(?:正しい|適切な)(?:選択肢|もの|の)"
    "|(?:правильный|верный) вариант"
)
_ENGLISH_LABEL = re.compile(r"\b((?i:answer))(?: ?[-–—=] ?(?=\(?[A-Z]\b)|(?::| is:?) ['‘]?([A-Z])['’](?!\w))")
# The few words between the one for "answer" and the letter are a verb or an article, in any language.
_LEAD_IN = re.compile(
    rf"(?:{_ANSWER_WORDS})(?:[^\s.!?,;]{{0,8}}(?: [^\s.!?,;]{{1,12}}){{0,4}})\W{{0,6}}(?:\w{{2,11}} ?\W?)?$"
    r"|(?:故|应|应该|应当|因此|所以|则|此题|本题|我|即|,|^)(?:[选選][择擇]?)(?:选项)?\W{0,3}$",
    re.IGNORECASE,
)
_ANSWER_WORD = re.compile(rf"answer|{_ANSWER_WORDS}", re.IGNORECASE)
_LABEL = re.compile(rf"(?:{_ANSWER_WORDS})[是为は은]?\]? ?:", re.IGNORECASE)
_NEGATIVE = re.compile(
    r"[不错錯误誤非]|排除|ない|ません|間違|않|아니|아닙|오답|틀|ไม่|ผิด|नहीं|गलत|ভুল|ليس|خاطئ|غير|n't\b"
    r"|\b(?:не|no|not|não|non|pas|nicht|niet|nie|bukan|tidak|không|sai|salah|fout)\b"
    r"|\b(?:невер|неправильн|ошибочн|incorre|errad|errón|errat|sbagliat|fals|fauss|mauvais|wrong|yanlış|değil|błędn)",
    re.IGNORECASE,
)
_CONDITION = re.compile(
    r"如果|假如|假设|若|もし|만약|\b(?:if|если|wenn|falls|wäre|sería|serait|seria|sarebbe)\b", re.IGNORECASE
)
_LETTER = re.compile(r"""(?<![A-Za-z\d_\\^])[("'\[]?([A-Z]+)(?![A-Za-z\d_+/=°-]|['’][a-z]\b|\.[A-Za-z]\.)[)"'\]]?""")
_ANOTHER_LETTER = re.compile(
    r" ?(?:[、/&和或与及と과와]|または|,(?= ?\(?[A-Z]\)?(?:[,.]|$))|\b(?:[yoeи]|et|ou|und|oder|или|and|or)\b)"
    r" ?\(?[A-Z](?![A-Za-z])"
)
_SENTENCE_END = re.compile(r"[.!?;](?:\s|$)|[।\n]|(?<=[^\x00-\x7f])[!?;]")

# An answer that is named as a trap, or as other people's, is never the reply's own.
_WARNING = (
    r"\b(?:tempting|misleading|distractor|trap|(?:common|frequent|popular|typical)\s\w*\s?(?:wrong|incorrect|mistaken))"
    r"\s(?:\w+\s){0,2}answer\b|\b(?:some|many|people|students|someone|might|tempting|mistake)\s(?:\w+\s){0,3}"
    r"(?:think|believe|assume|say|guess|conclude)s?\b[^,]*answer"
)
# These are, if it has no other: the question may ask what is incorrect, and a model may hedge.
_ASIDE = (
    rf"{_WARNING}|\b(?:wrong|incorrect|mistaken|(?:second|next)[- ]best)\s(?:\w+\s)?answer\b|^\W*if the question\b"
    r"|\b(?:if|had|were|unless|otherwise)\b.{0,200}\banswer\s(?:would|might)\b"
    r"|^(?!.*\b(?:so|thus|hence|therefore|then|actually|wait|correct|final|best|closest|most|more)\b).*\banswer\swould\b"
)
_AFFIRMED = re.compile(
    r" ?(?:选项|選項|项)?(?:是|为)?最?(?:正确|正確|对的|符合题意|合适|当选)"
    r"|が(?:正しい|正解|最も適切)|[이가] (?:정답|맞|옳)"
    r"| (?:is|ist|es|est|é|è) (?:the |die |la |a )?(?:correct|right\b|best\b|richtig|corret)|\W{1,3}(?:верн|правильн)"
)
_CHOOSING = re.compile(r"\bI(?:'d|'ll| would| will)? (?:choose|pick|select|go with) (?:option )?$")
_BOLD = re.compile(r"\*\*(?:Option )?\(?([A-Z])(?:\)?\.?|[.)] [^*\n]{1,300})\*\*")
_CLOSING_LINE = re.compile(r"""(?:((?:[^\s:]+ ){0,3}[^\s:]+ ?:) ?)?[("'\[]?([A-Z])[)"'\]]?\.?""")
_OPENING = re.compile(r"(?<![A-Za-z])(?:选项)?([A-Z])(?:、(?![A-Z])|(?:选项)?(?:\.|$))")
_LISTED = re.compile(r"\W{0,3}[A-Z][.):]")


def plain_forms(text: str) -> str:
    """With full-width letters and signs, and other languages' quotation marks, as their ASCII likes."""
    return text if text.isascii() else text.translate(_PLAIN_FORMS)


def outside_thinking(reply: str) -> str:
    """The reply without its thinking, and with an `<answer>` tag or its like as a stated answer."""
    if _OTHER_CHANNEL.search(reply) and not _FINAL_CHANNEL.search(reply):
        return ""
    reply = _FINAL_CHANNEL.split(reply)[-1].strip()
    if (end := _END_OF_TURN.search(reply[-40:])) and not _PRIVATE.search(end[0]):
        reply = reply.removesuffix(end[0]).strip()
    tags = [(match, *_name_of(match)) for match in _TAG.finditer(reply)]
    last_closed = {name: match.end() for match, name, closes in tags if closes}
    kept: list[str] = []
    start, inside, has_begun = 0, "", False
    for match, name, closes in tags:
        is_answer = bool(_ANSWER_TAG.search(name))
        if inside:
            # Only a block that is never closed ends at the answer, and never a model's private one.
            if (closes and name == inside) or (is_answer and inside not in last_closed and not _PRIVATE.search(inside)):
                kept.append("\nAnswer: " if is_answer else "\n")
                inside, start = "", match.end()
            continue
        kept.append(reply[start : match.start()])
        start, has_begun = match.end(), has_begun or bool(kept[-1].strip())
        is_angled, is_closed = match[0][0] != "[", last_closed.get(name, 0) > match.end()
        if is_answer:
            kept.append("\n" if closes else "\nAnswer: ")
        elif closes and _PRIVATE.search(name):  # a chat template wrote the opening tag
            kept.clear()
        elif closes or _FORMATTING.fullmatch(name):
            kept.append(" ")
        elif _PRIVATE.search(name) or (_REASONING.search(name) and is_closed):
            inside = name
        elif not has_begun and (last_closed[name] < len(reply) if is_closed else is_angled):
            inside = name  # whatever a block is called, what follows it is the answer
        else:
            kept.append(" ")
    return "".join(kept) + ("" if inside else reply[start:])


def _name_of(tag: re.Match[str]) -> tuple[str, bool]:
    """The tag's name, and whether it closes a block."""
    slash, whole = (part for part in tag.groups() if part is not None)
    parts = _TAG_NAME.fullmatch(whole.lower())
    assert parts
    return parts[2], bool(slash) or parts[1] == "end"


def unwrapped(text: str) -> str:
    """With a box that holds an option as a stated answer, and italics and odd brackets off a letter."""
    text = _BOXED_OPTION.sub(lambda match: f"Answer: ({match[1] or match[2]})", text.replace("\\fbox", "\\boxed"))
    return _WRAPPED_LETTER.sub(lambda match: match[1] or f"({match[2] or match[3]})", text)


def in_english(text: str) -> str:
    """With "Answer: (X)" for each answer that is stated under a heading, in quotes or in another language."""
    text = _HEADING.sub(lambda match: f"{match[1]}:" if _ANSWER_WORD.search(match[1]) else match[0], text)
    text = _OPTION_HEADING.sub(r"\1. ", text)  # a reply that goes through the options does not open with its choice
    text = _ENGLISH_LABEL.sub(lambda match: f"{match[1]}: {match[2] or ''}", text)
    if not text.isascii():
        text = _ARABIC_LABEL.sub(lambda match: f" ({'ABCD'['أبجد'.index(match[1])]})", text)
    elif not any(map(text.lower().__contains__, _ASCII_WORDS)):  # as in nearly every English reply
        return text
    return _LABEL.sub(_relabelled, _LETTER.sub(_restated, text))


def _relabelled(label: re.Match[str]) -> str:
    """What follows "answer:" may also be an option's text."""
    return label[0] if _is_doubted(_around(label)[0]) else f"{label[0]} Answer:"


def _is_doubted(sentence: str) -> bool:
    return bool(_NEGATIVE.search(sentence.rpartition(",")[2]) or _CONDITION.search(sentence))


def _restated(letter: re.Match[str]) -> str:
    sentence, after = _around(letter)
    lead_in = _LEAD_IN.search(sentence[-70:])
    if not lead_in or any(len(other) == 1 for other in _LETTER.findall(lead_in[0])):
        return letter[0]
    # With no verb or colon between them, "answer A" is only the subject of what is said next.
    is_subject = _ANSWER_WORD.fullmatch(lead_in[0].strip()) and len(after.strip()) > 3 and not _AFFIRMED.match(after)
    is_word = letter[0] in ("A", "E", "I") and re.match(r" [a-zà-ÿ]", after)
    if is_subject or is_word or _is_doubted(sentence):
        return letter[0]
    if len(letter[1]) > 1:
        return "\nAnswer: (A) and (B)\n" if sorted(set(letter[1])) == list(letter[1]) else letter[0]
    return "\nAnswer: (A) and (B)\n" if _ANOTHER_LETTER.match(after) else f"\nAnswer: ({letter[1]})\n"


def _around(match: re.Match[str]) -> tuple[str, str]:
    """The sentence before and after a match. A line that ends in a colon goes on in the next."""
    before = re.sub(r":\s+$", ": ", match.string[max(match.start() - 160, 0) : match.start()])
    after = match.string[match.end() : match.end() + 80]
    return _SENTENCE_END.split(before)[-1], _SENTENCE_END.split(after, maxsplit=1)[0]


def without_asides(text: str, *, warnings_only: bool = False) -> str:
    pattern = re.compile(_WARNING if warnings_only else _ASIDE, re.IGNORECASE)

    def kept(sentence: str) -> str:
        aside = pattern.search(sentence[:1000]) if "answer" in sentence.lower() else None
        return sentence[: aside.start()] + "." if aside else sentence

    return "".join(map(kept, re.split(r"([.!?]\s|\n)", text)))


def implied_letter(text: str, marked_up: str) -> str | None:
    """Where no answer is stated: a letter that opens or closes the reply, or the only one called right or in bold."""
    if not text.isascii() and (opening := _OPENING.match(text)) and len(_OPENING.findall(text)) == 1:
        return opening[1]
    *earlier, last = [line.strip() for line in text[-1000:].splitlines() if line.strip()] or [""]
    if closing := _CLOSING_LINE.fullmatch(last):
        # The last entry of a list is no verdict.
        previous = earlier[-1] if earlier else ""
        in_list = _CLOSING_LINE.fullmatch(previous) or (not closing[1] and _LISTED.match(previous) and last != "A")
        if (not in_list or marked_up.rstrip().endswith("**")) and not _NEGATIVE.search(last):
            return closing[2]
    for letters in (set(_called_right(text)), set(_in_bold(marked_up))):
        if letters:
            return letters.pop() if len(letters) == 1 else None
    return None


def _called_right(text: str) -> Iterator[str]:
    for letter in _LETTER.finditer(text):
        if _AFFIRMED.match(text, letter.end()) or _CHOOSING.search(text, max(letter.start() - 40, 0), letter.start()):
            sentence, after = _around(letter)
            others = set(_LETTER.findall(sentence.rpartition(",")[2])) - {"I"}
            is_alone = len(letter[1]) == 1 and not others and not _ANOTHER_LETTER.match(after)
            yield letter[1] if is_alone and not _is_doubted(sentence) else ""


def _in_bold(marked_up: str) -> Iterator[str]:
    for bold in _BOLD.finditer(marked_up):
        sentence, after = _around(bold)
        # A bold letter that opens a line and is followed by more heads the discussion of an option.
        is_heading = not re.search(r"\w\w", sentence) and after.strip()
        yield "" if is_heading or _NEGATIVE.search(sentence + after) else bold[1]
