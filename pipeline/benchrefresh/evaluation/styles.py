"""Twenty-four reasonable ways to put the same question: six framings, each with four ways to list options."""

from dataclasses import replace
from itertools import product

from benchrefresh.protocols.definitions import PROTOCOLS
from benchrefresh.protocols.protocol import Protocol

# A header, and an item that ends where the letter should follow.
FRAMINGS = (
    ("", "{question}\n{options}Answer:"),
    ("Pick the correct option for each question.\n\n", "Question: {question}\n{options}Correct option:"),
    ("This is a multiple-choice exam.\n\n", "Q: {question}\nChoices:\n{options}Best choice:"),
    ("You are an expert. Give the letter of the right option.\n\n", "{question}\n\nOptions:\n{options}\nLetter:"),
    ("# Quiz\n\n", "## Question\n{question}\n\n## Options\n{options}\n## Solution\nThe right letter is"),
    ("Read each problem carefully. Only one option is right.\n\n", "Problem: {question}\n{options}My answer is"),
)
LISTINGS = ("{letter}. {text}\n", "({letter}) {text}\n", "{letter}) {text}\n", "{letter}: {text}\n")
_CLOSING = '\n\n(Reply with "Answer: X" alone, where X is one of {letters}.)'


def styles_like(protocol: Protocol) -> list[Protocol]:
    """Letter likelihoods with the protocol's shots, if it asks for likelihoods; otherwise a direct reply."""
    if protocol.method == "likelihood":
        base, closing = replace(protocol, answer=" {letter}\n\n", continuation=" {letter}", reader="likeliest"), ""
    else:
        base, closing = PROTOCOLS["direct"], _CLOSING
    return [
        replace(base, name=f"style-{number}", version=1, header=header, item=item + closing, option=listing)
        for number, ((header, item), listing) in enumerate(product(FRAMINGS, LISTINGS), 1)
    ]
