"""Every way in which a source could word one record, so that answers and logs can be joined to its item."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product

from benchrefresh.common.text import tidy
from benchrefresh.sources.formats.records import BadRecord
from benchrefresh.sources.layout import fields as layout
from benchrefresh.sources.layout import labels, names
from benchrefresh.sources.layout.drafts import listed_in_question
from benchrefresh.sources.layout.leftovers import FEWEST_WORDS, could_be_passage, passage_text, word_count

Wording = tuple[str, tuple[str, ...]]  # a question, and its options in the record's order


def wordings(columns: layout.Columns) -> list[Wording]:
    """The likeliest first. A source decides some things from all its records, which one record cannot show."""
    found = list(dict.fromkeys(_wordings(columns)))
    questions = [name for name in names.QUESTION if isinstance(columns.get(name), str)]
    lists = [name for name in names.OPTIONS if isinstance(columns.get(name), list)]
    if len(questions) > 1 or len(lists) > 1:
        # A harness may keep the source's fields beside its own rewording of them.
        for question, options in product(questions, lists):
            with suppress(BadRecord):
                others = _wordings({"question": columns[question], "options": columns[options]})
                found += [each for each in others if each not in found and len(each[1]) == len(found[0][1])]
    passages = [
        passage_text(value)
        for name, value in columns.items()
        if name not in names.KNOWN
        and (type(value) is list or (type(value) is str and len(value) > 6 and word_count(value) >= FEWEST_WORDS))
        and could_be_passage(name, columns)
    ]
    return found + [(f"{passage}\n\n{question}", options) for passage in passages for question, options in found]


def _wordings(columns: layout.Columns) -> Iterator[Wording]:
    try:
        listed, used = layout.read_options(columns)
    except layout.NoOptions:
        if layout.first_filled(columns, names.QUESTION):
            question = layout.read_question(columns)[0]
            yield question, ()
            if inline := labels.loose_inline_options(question):
                yield inline.stem, tuple(inline.options)
        return
    question = layout.read_question(columns, used)[0]
    stripped = (
        labels.without_prefixes(listed.values)
        or labels.without_weak_prefixes(listed.values)
        or labels.without_numbers_before_numbers(listed.values)
        or ((uneven := labels.without_uneven_prefixes(listed.values)) and labels.in_label_order(*uneven))
    )
    if inline := listed_in_question(question, listed.values):
        yield inline.stem, tuple(inline.options)
    for texts in (listed.values, stripped[0]) if stripped else (listed.values,):
        trimmed = [tidy(text) for text in texts]
        unpadded = layout.without_padding(trimmed)
        for stem in dict.fromkeys([question, labels.without_repeated_options(question, unpadded).question]):
            for length in range(len(unpadded), len(trimmed) + 1):  # the key may itself be an N/A
                yield stem, tuple(trimmed[:length])
