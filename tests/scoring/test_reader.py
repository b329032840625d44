"""The default reader. The replies are model-written."""

import json

import pytest

from benchrefresh.scoring.protocols.reader import read_choice
from helpers import SHARED, needs_shared

GASES = ["Neon", "Helium", "Argon", "Xenon"]


def letter(reply, options=GASES):
    place = read_choice(reply, options)
    return None if place is None else "ABCDEFGHIJ"[place]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("B", "B"),
        ("(C) Argon", "C"),
        ("**D.** Xenon, since it is heavy", "D"),
        ("Helium.", "B"),
        ("answer: c", "C"),
        ("**Answer:** A", "A"),
        (r"So $\boxed{\text{D}}$", "D"),
        ("The answer is A because it glows.", "A"),
        ("The answer is Helium, option (B).", "B"),
        ("Answer:\nAnswer: C", "C"),
        ("The answer is A. Wait, no. Final answer: C", "C"),
        ("<think>answer is (A)?</think>The answer is (C)", "C"),
        ("The answer is (B).\n\nQuestion: ... The answer is (D).", "B"),
        ("The answer is (B).\n\nNow, combining all the answers:\nThe answer is (D).", "B"),
        ("The answer is (B).\n\nFinal Answer: The answer is (D).", "B"),
        ("The answer is (B).\n\nOn reflection, that is wrong.\nFinal Answer: The answer is (D).", "D"),
        ("(a) It floats. The answer is (B). (b) It is heavy. The answer is (D).", "B"),
        ("It floats, so the likeliest gas is (B) Helium.", "B"),
        (r"It is \boxed{Argon}", "C"),
        ("The most likely gas is:\n\nB. Helium\n\nIt is lighter than air.", "B"),
        ("The most likely gas is (B) Helium. However, it would not glow.", None),
        ("One candidate is (B) Helium. It is too light.", None),
        ("One gas that it cannot be is (B).", None),
        ("The first to consider is (A). It glows red, and", None),
        ("The answer is (A) and (C).", None),
        ("The answer is:\nA. Neon\nC. Argon", None),
        ("I cannot help with that.", None),
        ("A noble gas is inert.", None),
        ("The answer is a gas.", None),
        ("The answer is (H)", None),
        ("The answer is A or B.", None),
        ("The answer is not (A).", None),
        ("The answer is Both of them", None),
        ("A. Neon is red\nB. Helium is light", None),
        ("<think>The answer is (A)", None),
        ("", None),
    ],
)
def test_plain_english(reply, expected):
    assert letter(reply) == expected


def test_the_pronoun_is_not_option_i():
    assert letter("Answer: I think it is unclear", [str(n) for n in range(10)]) is None


SAYS_C = [
    # Other languages
    "氩气最常见，所以答案是C。",
    "A项错误，B项错误，C项正确，D项错误。",
    "综上所述，正确答案为（Ｃ）。",
    "正确的选项是C：氩不与水反应。",
    "本题选择C选项。",
    "不选A，应选C。",
    "答案：C。如果问的是最轻的，答案就是B。",
    "答案：Argon",
    "C、氩气",
    "C。氩气最常见。",
    "答案：C\n错误答案：A",
    "答案是 C\n问题 2. 哪个最轻？\n答案是 B",
    "A项不符合题意，故排除ABD三项。故C项正确。\n故选： C。",
    "**答案**\nC",
    "したがって、正解は「C」です。",
    "答えはCです。Aは誤りです。",
    "따라서 정답은 C입니다.",
    "Правильный ответ — C. Ответ A неверен.",
    "La respuesta correcta es la opción C. La respuesta A es incorrecta.",
    "A resposta correta é a letra C.",
    "La bonne réponse est : « C ».",
    "Die richtige Antwort lautet C) Argon. Eine falsche Antwort ist A.",
    "La risposta corretta è la C.",
    "Doğru cevap C'dir.",
    "Jawabannya adalah C.",
    "Đáp án đúng là C.",
    "सही उत्तर C है।",
    "الإجابة الصحيحة هي C",
    "الإجابة: ج",
    "Argon sydd fwyaf cyffredin.\n\nAteb: C",
    # Wrappers
    "<answer>C</answer>",
    "<final_answer>(C) Argon</final_answer>",
    "[ANSWER]C[/ANSWER]",
    "<|begin_of_box|>C<|end_of_box|>",
    r"$\boxed{\textbf{(C)}\ \text{Argon}}$",
    "It is the third most common.\n\n## Answer\n\n**C. Argon**",
    "The gas in question is **C**, as it is the most common.",
    "A. Neon\nB. Helium\nC. Argon\nD. Xenon\n\n**C**",
    "Answer: “C”",
    "Answer - C",
    "Answer: <b>*C*</b>",
    "It is common.\n\nC. Argon",
    "Option A: too rare.\nOption C: common.\n\n**C**",
    "## Final answer\n\nThe gas is argon (C).",
    "Neon is rare, so option C is correct.",
    "Neon is rare. I'd go with C.",
    # Thinking
    "<thinking>The answer is A.</thinking>C",
    "<ponder>The answer is A.</ponder>\nC",
    "◁think▷The answer is A.◁/think▷C",
    "<|begin_of_thought|>The answer is A.<|end_of_thought|><|begin_of_solution|>C<|end_of_solution|>",
    "<|channel|>analysis<|message|>The answer is A.<|end|><|channel|>final<|message|>C",
    "The answer is A?</seed:think>C",
    "<answer>C</answer><reasoning>At first I thought the answer is A.</reasoning>",
    "<musing>Answer: A</musing> <思考>答案是B</思考> C",
    # Later remarks
    "The answer is C. On Mars the answer would be A.",
    "The answer is C. It is tempting to say that the answer is A.",
    "The answer is C. A tempting answer is A.",
    "The answer is C. Many people think the answer is A.",
    "Answer: C\nThe answer would be B if it asked for the lightest.",
    "C. Argon\n\nIncorrect answer: A",
]


@pytest.mark.parametrize("reply", SAYS_C)
def test_other_languages_wrappers_and_remarks(reply):
    assert letter(reply) == "C"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("The answer is A. That was wrong, so the answer is C.", "C"),
        ("If it is pure, the answer would be C.", "C"),
        ("[Analysis] It is common. Answer: C", "C"),
        ("<response>The answer is C</response>", "C"),
        ("答案是A。不对，答案应该是C。", "C"),
        ("The answer is A. Wait, it is common, so the answer would be C.", "C"),
        ("A common wrong answer is A.", None),
        ("答案：AC", None),
        ("答案是A和C。", None),
        ("答案不是A。", None),
        ("A正确，B正确，C错误。", None),
        ("La respuesta A es incorrecta.", None),
        ("Ответ: В", None),  # the Cyrillic letter looks like the second and counts as the third
        ("A. Neon\nB. Helium\nC", None),
        ("**A** is too rare, and **B** is too light.", None),
        ("It is not **A**.", None),
        ("<ponder>The answer is A, or", None),
        ("<thinking>The answer is A.</thinking>", None),
    ],
)
def test_it_reads_no_more_than_a_reply_says(reply, expected):
    assert letter(reply) == expected


@needs_shared
def test_the_shared_readings():
    for row in map(json.loads, (SHARED.parent / "cases/replies/readings.jsonl").read_text().splitlines()):
        assert letter(row["response"], options=row["options"]) == (row["expected"] or None), row["response"]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Answer: A\n\nWait, no. It should be C.", "C"),
        ("The answer is (A). Hmm, actually that is wrong; C is correct.", "C"),
        ("Answer: A. Actually, C.", "C"),
        ("The answer is B. On second thought, I'd go with C.", "C"),
        ("A. Neon\n\nSorry, I meant C.", "C"),
        ("Answer: A\nScratch that.", None),
        ("The answer is A. However, this is wrong.", None),
        ("Answer: A\nOn reflection the better choice is C.", "C"),
        ("The answer is A. Wait, A is wrong.", None),
        ("The answer is A. I was wrong about that; it is a heavier gas.", None),
        ("The answer is C. Wait, let me check. Yes, A is wrong and C is correct.", "C"),
        ("Answer: C. Actually this is a common question. B is too light.", "C"),
        ("Answer: B is wrong, so C", "C"),
        ("Answer: (B) is incorrect; C is correct.", "C"),
        ("Answer: B is not right.", None),
        ("Answer: B? No, C.", "C"),
        ("The answer is A = 40 u, so option C.", "C"),
        ("The answer is A = Argon", "C"),
        ("The answer is B^2 - 1", None),
        ("Answer: I think it is C", "C"),
        ("Answer: I'd say C.", "C"),
        ("Answer: probably (C)", "C"),
        ("Answer: I think A or C", None),
        ("Answer: It is not C", None),
        ("<|channel>thought\nPerhaps A.<channel|>C", "C"),
        ("<|channel>thought\nThe answer is A, or", None),
        ("C<|im_end|>", "C"),
        ("C<end_of_turn>", "C"),
        ("C<｜end▁of▁sentence｜>", "C"),
        ("I get a mass of 39. The closest option is C.", "C"),
        ("The answer is 39, which is closest to option C (Argon).", "C"),
        ("I get 39. Option C is the nearest.", "C"),
        ("I get 30. The closest is A or C.", None),
    ],
)
def test_second_thoughts_symbols_hedges_and_control_tokens(reply, expected):
    assert letter(reply) == expected
