"""The kinds of finding. A kind's value is what files store, and its plain name is what pages show."""

from enum import StrEnum, unique
from typing import Literal, Self

Raiser = Literal["source", "lint", "writer", "judge", "review", "panel"]


@unique
class FindingKind(StrEnum):
    raised_by: Raiser
    plain_name: str

    def __new__(cls, value: str, raised_by: Raiser = "lint", plain_name: str = "") -> Self:
        kind = str.__new__(cls, value)
        kind._value_ = value
        kind.raised_by = raised_by
        kind.plain_name = plain_name
        return kind

    # Reading a source
    REFUSED_RECORD = "refused_record", "source", "Could not be read"
    IRREGULAR_ROW = "irregular_row", "source", "Irregular row in the source"
    CONFLICTING_ANSWERS = "conflicting_answers", "source", "Two forms of the answer disagree"
    WHITESPACE_CUE = "whitespace_cue", "source", "White space gave the key away"

    # Items that repeat each other
    DUPLICATE_ITEM = "duplicate_item", "lint", "Repeats another item"
    REORDERED_ITEM = "reordered_item", "lint", "Repeats another item, in another order"
    NEAR_DUPLICATE = "near_duplicate", "lint", "Nearly repeats another item"
    CONFLICTING_KEYS = "conflicting_keys", "lint", "Has another key elsewhere"
    SPLIT_OVERLAP = "split_overlap", "lint", "Also in another split"
    OVERWRITTEN_QUESTION = "overwritten_question", "lint", "Question may be overwritten"

    # An item's options
    TOO_FEW_OPTIONS = "too_few_options", "lint", "Only one option"
    DUPLICATE_OPTION = "duplicate_option", "lint", "Repeated option"
    EQUIVALENT_OPTION = "equivalent_option", "lint", "Two options are equal"
    POSITIONAL_OPTION = "positional_option", "lint", "An option refers to the others"
    BARE_LETTERS = "bare_letters", "lint", "Options are bare letters"
    FORMAT_CUE = "format_cue", "lint", "Formatting gives the key away"
    SPREADSHEET_DAMAGE = "spreadsheet_damage", "lint", "Damaged by a spreadsheet"
    KEY_POSITION_SKEW = "key_position_skew", "lint", "Keys favour one position"

    # An item's text
    CONTROL_CHARACTER = "control_character", "lint", "Unprintable character"
    GARBLED_TEXT = "garbled_text", "lint", "Garbled text"
    ANSWER_IN_TEXT = "answer_in_text", "lint", "The answer is in the text"
    MISSING_FIGURE = "missing_figure", "lint", "Picture is missing"
    MISSING_CONTEXT = "missing_context", "lint", "Passage is missing"

    # The writer
    NOT_EXPANDED = "not_expanded", "writer", "No options were added"
    REJECTED_OPTION = "rejected_option", "writer", "Generated option was rejected"
    FEW_OPTIONS = "few_options", "writer", "Few options"
    NEGATED_QUESTION = "negated_question", "writer", "Asks for the exception"
    WRITER_FAILED = "writer_failed", "writer", "The writer gave no options"
    TEMPTING_OPTION = "tempting_option", "writer", "A generated option drew more votes than the key"
    REPLACED_OPTION = "replaced_option", "writer", "An option that nobody chose was replaced"

    # The judge
    WITHHELD_OPTION = "withheld_option", "judge", "Generated option was rejected by the judge"
    DOUBTED_KEY = "doubted_key", "judge", "The judge doubts the key"
    DOUBTED_OPTION = "doubted_option", "judge", "The judge thinks another option could be right"
    UNVERIFIED = "unverified", "judge", "The judge gave no verdict"

    # Review
    EXPIRED_DECISION = "expired_decision", "review", "A decision no longer applies"
    REJECTED_KEY = "rejected_key", "review", "Reviewers rejected this key"
    NEW_OPTIONS = "new_options", "review", "Has options that its reviewers did not see"
    CANNOT_TELL = "cannot_tell", "review", "Reviewers could not tell"


def plain_name(stored: str) -> str:
    """For a kind read from a file, which a later version may have written."""
    try:
        return FindingKind(stored).plain_name
    except ValueError:
        return stored.replace("_", " ").capitalize()
