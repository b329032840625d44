"""An item as a row with MMLU-Pro's columns."""

from typing import TypedDict

from benchrefresh.items import Item


class ItemRow(TypedDict):
    """An item with MMLU-Pro's columns, and `source_id`."""

    question_id: int
    question: str
    options: list[str]
    answer: str
    answer_index: int
    cot_content: str
    category: str
    src: str
    source_id: str


def item_row(item: Item) -> ItemRow:
    return {
        "question_id": item.question_id,
        "question": item.question,
        "options": list(item.texts),
        "answer": item.letter_of(item.key),
        "answer_index": item.key_index,
        "cot_content": item.cot_content,
        "category": item.category,
        "src": item.src,
        "source_id": item.source_id,
    }
