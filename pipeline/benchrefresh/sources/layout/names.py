"""The names that benchmarks give to the parts of an item, as `column_name` writes them, most telling first."""

import re

QUESTION = (
    "question", "questiontext", "stem", "questionstem", "problem", "problemtext", "query", "prompt", "input", "inputs",
    "goal", "sentence", "startphrase", "ctx", "frage", "pregunta", "pergunta", "domanda", "vraag", "pytanie", "soru",
    "вопрос", "问题", "题目", "問題", "質問", "질문", "문제", "السؤال",
)  # fmt: skip
PASSAGE = ("passage", "context", "paragraph", "article", "florespassage", "story", "premise")
# Taken for the passage only where they hold real text that is not the question's.
LIKELY_PASSAGE = re.compile(
    "|".join(PASSAGE[:4]) + "|^(?:texte?|texto|testo|content|document|background|scenario|vignette|case(?:study)?|"
    "dialog(?:ue)?|conversation|excerpt|reading|stimulus|situation|kontext|текст|文章|材料|本文|지문)(?:text)?$"
)
ABOUT_THE_ITEM = re.compile("^exp$|expla|expli|solution|rational|reason|analy|feedback|comment|source|url|licen|解")
NO_PASSAGE = re.compile(
    f"{ABOUT_THE_ITEM.pattern}|question|answer|option|choice|correct|note|hint|title|prompt|instruct"
    "|^key|evidence|support|gold|ideal|justif|fact"
)
OPTIONS = (
    "options", "choices", "answerchoices", "answeroptions", "alternatives", "candidates", "endings", "mc1targets",
    "targetscores", "multiplechoicetargets", "answers", "选项",
)  # fmt: skip
SCORED_OPTIONS = ("mc1targets", "targetscores")
KEY = (
    "answer", "answerkey", "answerindex", "answeridx", "answerletter", "answerlabel", "answertext", "correctanswer",
    "correctoption", "correctchoice", "correctindex", "correctletter", "correctanswernum", "rightanswer", "cop",
    "antwort", "lösung", "respuesta", "resposta", "réponse", "risposta", "antwoord", "odpowiedź", "cevap", "ответ",
    "答案", "正解", "정답", "الإجابة", "correctans", "correctidx", "correctlabel", "correctkey", "correctoptionindex",
    "correctanswerindex", "correctanswerletter", "rightoption", "rightchoice", "answeroption", "answerchoice",
    "goldanswer", "trueanswer", "keyanswer",
)  # fmt: skip
# These can also name other things, so they count only where no column above does.
LOOSE_KEY = ("label", "correct", "gold", "goldlabel", "goldindex", "groundtruth", "target", "key", "ans")
# The last resort, for a record with just one such column.
LIKELY_KEY = re.compile(r"(?<!in)correct|^(?:right|richtig|gold|truth)|^(?:true|final)answer")
RIGHT_ANSWER = (
    "correctanswer",
    "rightanswer",
    "bestanswer",
    "answer",
    "correct",
    "ideal",
    "idealanswer",
    "goldanswer",
    "trueanswer",
)
WRONG_ANSWER = re.compile(r"(?:(?:incorrect|wrong|false)(?:answer|option|choice)?|distractor)s?(?:\d\d?|[a-j])?")
SHORT_ANSWER = ("answernumber", "finalanswer", "shortanswer", *KEY, "answerlatex", *LOOSE_KEY, "ideal")
UNIT = ("unit", "units", "answerunit")
SOLUTION = ("solution", "workedsolution")
REASONING = ("rationale", "explanation")
PICTURE = re.compile(
    r"(?:decoded|question)?(?:picture|image|img|figure|diagram)s?\d{0,2}(?:(?:path|url|file|base64)s?)?"
)
FILE_NAME = re.compile(r"(?:image\d{0,2})?filenames?")  # in an image folder
NOT_OF_THE_QUESTION = re.compile(f"{ABOUT_THE_ITEM.pattern}|^answer(?:image|picture|img)")
# A key's name, as in `answer_2` and `alt_answer`.
SECOND_KEY = re.compile(
    r"(?:(?:correct)?(?:answer|option|choice)?key|(?:correct)?answer|correct(?:option|choice)|label|gold)(?:2|alt)"
    r"|(?:second|alt|alternate|alternative|other|also|additional)(?:correct)?(?:answer|key|correct)"
)
ID = ("sourceid", "questionid", "id", "qid", "itemid")
CATEGORY = ("category", "subject", "subjectname", "discipline", "field", "topic", "domain")
# What stands before the letter or number in the names of one column an option.
OPTION_PREFIX = re.compile(
    r"|(?:mc|answer)?(?:option|choice|answer|opt|op|ans|ending|sol|solution|alternative|alt|response|candidate)s?"
    r"|antwort|respuesta|opción|réponse|вариант|选项"
)
# What a release adds to MMLU-Pro's columns, with the field of an option that each gives.
OPTION_HISTORY = {
    "optionorigins": "origin", "optionwriters": "writer", "optionverdicts": "verdict", "optionmistakes": "mistake",
    "optionreplaces": "replaces",
}  # fmt: skip
RELEASED = (*OPTION_HISTORY, "optionids", "optionsourcepositions", "optionpull", "canary")
OTHER = ("src", "cotcontent", "split", "index", "unnamed0", "")

KNOWN = frozenset(
    (*QUESTION, *PASSAGE, *OPTIONS, *SHORT_ANSWER, *RIGHT_ANSWER, *UNIT, *SOLUTION, *REASONING, *ID, *CATEGORY, *OTHER)
)
