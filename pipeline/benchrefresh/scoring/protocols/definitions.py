"""The built-in protocols. Changing one changes the measurement, so its version must rise with it."""

from dataclasses import replace

from benchrefresh.scoring.protocols.protocol import Protocol

_HEAD = "The following are multiple choice questions (with answers) about"

_CHAT = Protocol(
    name="chat",
    version=1,
    method="generate",
    item='{question}\n\n{options}\nChoose one of {letters}. End your reply with "Answer: X", where X is the letter '
    "you chose.",
    answer="Answer: {letter}",
    layout="turns",
    max_tokens=2048,
    temperature=0.0,
    reader="default",
)
_DIRECT = replace(
    _CHAT,
    name="direct",
    item='{question}\n\n{options}\nChoose one of {letters}. Do not explain. Reply with "Answer: X" alone, where X is '
    "the letter you chose.",
)
_COT = replace(
    _CHAT,
    name="cot",
    item="{question}\n\n{options}\nThink step by step, and then choose one of {letters}. End your reply with "
    '"Answer: X", where X is the letter you chose.',
    max_tokens=4096,
)
# Not among `PROTOCOLS`, which any item can be asked under.
OPEN = replace(
    _CHAT,
    name="open",
    item='{question}\n\nEnd your reply with "Answer: X", where X is your one final answer, with any unit.',
    answer="Answer: {text}",
    reader="open",
)
_SELF_CONSISTENCY = replace(_COT, name="self-consistency", samples=32, temperature=0.7)

_HARNESS = Protocol(
    name="mmlu-harness",
    version=1,
    method="likelihood",
    header=_HEAD + " {subject}.\n\n",
    item="{question}\n{options}Answer:",
    answer=" {letter}\n\n",
    shots=5,
    reader="likeliest",
)
_HARNESS_2023 = replace(
    _HARNESS,
    name="mmlu-harness-2023",
    header="",
    item="Question: {question}\nChoices:\n{options}Answer:",
    answer=" {text}\n\n",
    continuation=" {text}",
    shot_split="validation",
    shot_choice="random",
)

PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        _CHAT,
        _DIRECT,
        _COT,
        _SELF_CONSISTENCY,
        replace(_SELF_CONSISTENCY, name="routed-cot", fallback=_DIRECT),
        # The two spaces are in the original.
        replace(_HARNESS, name="mmlu-original", header=_HEAD + "  {subject}.\n\n", max_context_tokens=2048),
        replace(
            _HARNESS,
            name="mmlu-helm",
            method="generate",
            item="Question: {question}\n{options}Answer:",
            shot_choice="balanced",
            max_tokens=1,
            temperature=0.0,
            reader="exact-letter",
            reads_cut_off=True,
        ),
        _HARNESS,
        _HARNESS_2023,
        replace(_HARNESS_2023, name="mmlu-harness-2023-norm", reader="likeliest-per-character"),
        Protocol(
            name="mmlu-pro",
            version=1,
            method="generate",
            header=_HEAD + ' {category}. Think step by step and then finish your answer with "the answer is (X)" '
            "where X is the correct letter choice.\n\n\n\n",
            item="Question:\n{question}\nOptions:\n{options}Answer: Let's think step by step.",
            answer=" {solution}\n\n",
            shots=5,
            shots_by="category",
            max_context_tokens=2047,
            max_tokens=2048,
            temperature=0.0,
            stop=("Question:",),
            reader="mmlu-pro",
            reads_cut_off=True,
        ),
    )
}
# A second reading of the same replies, which `evaluate` shows beside the first.
SECOND_READINGS = {"mmlu-harness-2023": "mmlu-harness-2023-norm"}
# Where a reply that is cut off is asked again with more room. In the published protocols, the cap is part of the rules.
UNCAPPED = {protocol.name for protocol in (*PROTOCOLS.values(), OPEN) if protocol.layout == "turns"}
