"""Maps a source's subjects to the categories that are released."""

from collections.abc import Mapping

from benchrefresh.sources.formats.records import column_name
from benchrefresh.sources.layout import fields as layout

ANY_SUBJECT = "*"
# MMLU's 57 subjects under MMLU-Pro's 14 categories.
_MMLU = {
    "biology": "college_biology high_school_biology",
    "business": "business_ethics management marketing",
    "chemistry": "college_chemistry high_school_chemistry",
    "computer science": "college_computer_science computer_security high_school_computer_science machine_learning",
    "economics": "econometrics high_school_macroeconomics high_school_microeconomics",
    "engineering": "electrical_engineering",
    "health": "anatomy clinical_knowledge college_medicine human_aging medical_genetics nutrition "
    "professional_medicine virology",
    "history": "high_school_european_history high_school_us_history high_school_world_history prehistory",
    "law": "international_law jurisprudence professional_law",
    "math": "abstract_algebra college_mathematics elementary_mathematics high_school_mathematics "
    "high_school_statistics",
    "other": "global_facts high_school_geography high_school_government_and_politics human_sexuality miscellaneous "
    "professional_accounting public_relations security_studies sociology us_foreign_policy",
    "philosophy": "formal_logic logical_fallacies moral_disputes moral_scenarios philosophy world_religions",
    "physics": "astronomy college_physics conceptual_physics high_school_physics",
    "psychology": "high_school_psychology professional_psychology",
}
# As MMLU-Pro placed TheoremQA's fields and SciBench's textbooks.
_THEOREMQA = {"business": "finance", "computer science": "eecs", "math": "math", "physics": "physics"}
_SCIBENCH = {"chemistry": "atkins chemmc matter quan", "math": "calculus diff stat", "physics": "class fund thermo"}


def _by_subject(groups: Mapping[str, str], *endings: str) -> dict[str, str]:
    return {
        subject + ending: category
        for category, subjects in groups.items()
        for subject in subjects.split()
        for ending in ("", *endings)
    }


MMLU = _by_subject(_MMLU)
BUILT_IN = {"mmlu": MMLU, "theoremqa": _by_subject(_THEOREMQA), "scibench": _by_subject(_SCIBENCH, "_sol")}


class Categories:
    def __init__(self, setting: str | Mapping[str, str] | None) -> None:
        pairs = BUILT_IN[setting] if isinstance(setting, str) else setting or {}
        self._by_subject = {column_name(subject): to for subject, to in pairs.items() if subject != ANY_SUBJECT}
        self._otherwise = pairs.get(ANY_SUBJECT)
        self._is_scibench = setting == "scibench"
        self.unmapped: set[str] = set()

    def of(self, subject: str, columns: layout.Columns) -> str:
        category = self._by_subject.get(column_name(subject), self._otherwise)
        if category is None and self._is_scibench:  # in its one-file form, only the textbook tells subjects apart
            category = self._by_subject.get(column_name(layout.first_text(columns, ("source",))))
        if category is None and self._by_subject:
            self.unmapped.add(subject)
        return category or subject
