"""The counts and scores that the metrics, the dataset card and the report all show."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from benchrefresh.release.tables import ReleaseTables

FATES = ("released", "duplicate", "held", "dropped", "refused", "other_split")


class MemberScore(NamedTuple):
    name: str
    protocol: str
    full: float | None  # the share right, of the votes that count
    hard: float | None
    unparsed: int
    no_vote: int


class CategoryCount(NamedTuple):
    name: str
    total: int
    hard: int


@dataclass(frozen=True)
class Figures:
    counts: dict[str, int]
    chance_full: float | None
    chance_hard: float | None
    option_counts: dict[int, int]
    members: list[MemberScore]
    categories: list[CategoryCount]
    findings: dict[str, int]


def chance(option_counts: Sequence[int]) -> float | None:
    """What guessing scores: the mean of each item's own chance."""
    return sum(1 / count for count in option_counts) / len(option_counts) if option_counts else None


def figures(tables: ReleaseTables, members: Sequence[dict[str, Any]]) -> Figures:
    rows = tables.full.select(["source_id", "hard", "category", "option_origins", "review_status"]).to_pylist()
    hard = [row for row in rows if row["hard"]]
    fates = Counter(tables.ledger["fate"].to_pylist())
    findings = Counter(tables.findings["kind"].to_pylist())
    scores = _member_scores(tables, members, {row["source_id"] for row in hard})
    in_category, hard_in_category = (Counter(row["category"] for row in part) for part in (rows, hard))
    counts = {
        "source_records": tables.ledger.num_rows,
        "full": len(rows),
        "hard": len(hard),
        "undecided": sum(row["hard"] is None for row in rows),
        **{fate: fates[fate] for fate in FATES[1:]},
        "pending_review": sum(row["review_status"] == "pending" for row in rows),
        "generated_options": sum(row["option_origins"].count("generated") for row in rows),
        "withheld_options": findings["withheld_option"],
        "members": len(members),
        "missing_votes": sum(score.no_vote for score in scores),
    }
    return Figures(
        counts=counts,
        chance_full=chance([len(row["option_origins"]) for row in rows]),
        chance_hard=chance([len(row["option_origins"]) for row in hard]),
        option_counts=dict(sorted(Counter(len(row["option_origins"]) for row in rows).items())),
        members=scores,
        categories=[CategoryCount(name, in_category[name], hard_in_category[name]) for name in sorted(in_category)],
        findings=dict(sorted(findings.items())),
    )


def _member_scores(tables: ReleaseTables, members: Sequence[dict[str, Any]], hard: set[str]) -> list[MemberScore]:
    source_ids, names, statuses, correct = (
        tables.votes[column].to_pylist() for column in ("source_id", "member", "status", "correct")
    )
    on_full = Counter(zip(names, correct, strict=True))
    on_hard = Counter(
        (name, right) for each, name, right in zip(source_ids, names, correct, strict=True) if each in hard
    )
    by_status = Counter(zip(names, statuses, strict=True))

    def share(outcomes: Counter[tuple[str, bool | None]], name: str) -> float | None:
        cast = outcomes[name, True] + outcomes[name, False]
        return outcomes[name, True] / cast if cast else None

    return [
        MemberScore(
            name := member["name"],
            protocol_label(member),
            share(on_full, name),
            share(on_hard, name),
            by_status[name, "unparsed"],
            on_full[name, None],
        )
        for member in members
    ]


def protocol_label(member: dict[str, Any]) -> str:
    protocol, shots = member["protocol"], member.get("shots_used")
    if not shots:
        return str(protocol["name"])
    span = f"{min(shots)}" if len(shots) == 1 else f"{min(shots)} to {max(shots)}"
    return f"{protocol['name']} v{protocol['version']}, {span}-shot"
