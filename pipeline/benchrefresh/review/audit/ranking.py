"""Ranks items by how suspect they are, from votes, the judge's doubts, lint and earlier reviews."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy

from benchrefresh.common.findings import FindingKind
from benchrefresh.common.items import Decision, Fault, Finding, Item, Signals, Vote
from benchrefresh.common.wording import excerpt
from benchrefresh.panel.analysis.matrix import Floats, Integers, VoteMatrix
from benchrefresh.panel.analysis.redundancy import kinship
from benchrefresh.sources.checks.linting import HOLDING_KINDS
from benchrefresh.sources.options.arrangement import plainly_negated

FAULT_OF_FINDING: dict[FindingKind, Fault] = {
    FindingKind.CONFLICTING_KEYS: "wrong_key",
    FindingKind.EQUIVALENT_OPTION: "several_correct",
    FindingKind.DUPLICATE_OPTION: "unclear_options",
    FindingKind.TOO_FEW_OPTIONS: "unclear_options",
    FindingKind.SPREADSHEET_DAMAGE: "unclear_options",
    FindingKind.CONFLICTING_ANSWERS: "wrong_key",
    FindingKind.REJECTED_KEY: "wrong_key",
    FindingKind.BARE_LETTERS: "unclear_options",
    FindingKind.OVERWRITTEN_QUESTION: "unclear_question",
    FindingKind.MISSING_FIGURE: "unclear_question",
    FindingKind.MISSING_CONTEXT: "unclear_question",
    FindingKind.GARBLED_TEXT: "unclear_question",
    FindingKind.CONTROL_CHARACTER: "unclear_question",
}
# What each signal adds to the margin. benchmarks/audit_ranking.py chooses them. The length's is taken off for each
# factor of e: on a long problem, a panel goes wrong together in good faith.
WEIGHTS = {"subject": 4, "length": 0.03, "finding": 1}
LEVEL, SLOPE = -2.1, 1.6  # from the sum to the log odds of the score; they change no item's rank
ABILITY_POWER = 4  # a member's vote counts as its accuracy to this power
UNITED = 0.5  # the margin beyond which the panel is of one mind, for or against the key
ITEMS_TO_TRUST_A_SUBJECT = 30
USUAL_MARGIN, ITEMS_TO_TRUST_A_MEAN = -0.7, 10
HOLDING_FINDING = 2.0  # as many other findings
DOUBTS = {FindingKind.DOUBTED_KEY, FindingKind.DOUBTED_OPTION, *HOLDING_KINDS}
NO_EVIDENCE = Signals(prior=0.2)  # for an item that a hand-written decision dropped, and whose votes went with it
FEWEST_IN_AGREEMENT = 2
SUSPICIOUS = 0.2  # the prior from which an answer that is level with the key flags its item
CONFIRMED_KEY = 0.02  # about the score where every member chose the key
STILL_OPEN = {FindingKind.NEW_OPTIONS, FindingKind.CANNOT_TELL}
# How far, in log odds, each effect is expected to lie from none. Reviews have to earn a larger one.
SUBJECT_SPREAD, TRAIT_SPREAD, SLOPE_SPREAD, LEVEL_SPREAD = 1.0, 0.5, 0.2, 1.5
NEWTON_STEPS = 25
LARGEST_STEP = 2.0


@dataclass(frozen=True, slots=True)
class Suspect:
    source_id: str
    content_hash: str
    score: float  # from 0 to 1. It orders the items, and is no rate
    fault: Fault | None  # the likeliest kind; None once people have settled the item
    suggested_option: str | None
    reason: str
    flagged: bool  # outvoted or with a finding, whether or not the budget reaches it
    signals: Signals
    suggested_text: str | None = None  # an open answer that is none of the options

    def suggested_answer(self, item: Item) -> str:
        """A letter, or else an open answer."""
        return item.letter_of(self.suggested_option) if self.suggested_option else self.suggested_text or ""


class Review(NamedTuple):
    """What people made of one item."""

    item: Item  # as the source had it
    faulty: bool
    signals: Signals | None  # None where the decision was written by hand


def reviews_of(applied: Iterable[Decision], items: Iterable[Item]) -> list[Review]:
    source = {item.source_id: item for item in items}
    by_item: dict[str, list[Decision]] = defaultdict(list)
    for decision in applied:
        by_item[decision.source_id].append(decision)
    return [
        Review(
            source[source_id],
            faulty=any(each.action != "accept" for each in made),
            signals=next((each.signals for each in made if each.signals), None),
        )
        for source_id, made in by_item.items()
    ]


class Answers(NamedTuple):
    """What the members answered to one item."""

    counts: list[int]  # by place in the matrix
    unlisted: Mapping[int, str]  # the wrong open answers, by place

    def runner_up(self, item: Item) -> int:
        """The key, where there is nothing else."""
        key = item.key_index
        others = [place for place in (*range(len(item.options)), *self.unlisted) if place != key]
        return max(others, key=self.counts.__getitem__, default=key)


def _explained(
    item: Item,
    given: Answers,
    rival: int | None,
    findings: Sequence[Finding],
    score: float,
    signals: Signals,
    flagged: bool,
) -> Suspect:
    """`rival` is the place of the answer that outweighs the key, if one does."""
    counts, key, answers = given.counts, item.key_index, sum(given.counts)
    reasons = [finding.detail for finding in findings]
    others = {option.id for option in item.options} - {item.key}
    suggested = next((finding.option for finding in findings if finding.option in others), None)
    tempting = _generated_rival(item, counts)
    runner_up = next(place for place in (rival, tempting, given.runner_up(item)) if place is not None)
    option = item.options[runner_up] if runner_up < len(item.options) else None
    if option and (rival is not None or (tempting is not None and not suggested)):
        suggested = option.id
    for_other = counts[runner_up] if runner_up != key else 0
    is_generated = option is not None and option.origin in ("generated", "harvested")
    if rival is not None or 2 * for_other > counts[key]:
        text = "the generated option " * is_generated + excerpt(option.text if option else given.unlisted[runner_up])
        weighed = ", but the former are from abler models" if rival is not None and for_other <= counts[key] else ""
        reasons.append(f"{for_other} of {answers} answers are {text}, and {counts[key]} the key{weighed}")
    elif answers:
        reasons.append(f"{counts[key]} of {answers} answers are the key")
    fault = _fault({finding.kind for finding in findings}, counts[key], for_other, answers)
    if is_generated and for_other > counts[key] and not findings and not item.open_answer:
        fault = "several_correct"  # the source's key was the best of the source's options
    elif item.open_answer and rival is not None and not findings:
        fault = "wrong_key"  # open answers seldom agree by luck
    reason, written = "; ".join(reasons) or "no answers", None if rival is None else given.unlisted.get(rival)
    flagged = flagged or bool(findings) or tempting is not None
    return Suspect(item.source_id, item.content_hash, score, fault, suggested, reason, flagged, signals, written)


def _generated_rival(item: Item, counts: Sequence[int]) -> int | None:
    """The generated option with the most votes, if it has more than the key. The most tempting one is often right."""
    fewest = max(counts[item.key_index] + 1, min(FEWEST_IN_AGREEMENT, sum(counts)))
    ahead = [place for place, each in enumerate(item.options) if each.origin == "generated" and counts[place] >= fewest]
    return max(ahead, key=counts.__getitem__, default=None)


def _fault(kinds: Set[str], for_key: int, for_other: int, answers: int) -> Fault:
    if linted := next((fault for kind, fault in FAULT_OF_FINDING.items() if kind in kinds), None):
        return linted
    if for_other > 2 * for_key and 2 * for_other > answers:
        return "wrong_key"
    if FindingKind.DOUBTED_KEY in kinds:
        return "wrong_key" if FindingKind.DOUBTED_OPTION in kinds else "none_correct"
    if FindingKind.DOUBTED_OPTION in kinds:
        return "several_correct"
    if answers and for_key + for_other == answers and 3 * min(for_key, for_other) > answers:
        return "several_correct"
    return "none_correct" if 5 * for_key < answers else "unclear_question"


class Evidence(NamedTuple):
    margin: Floats  # from -1, where every vote is for the key, to 1, where all are for one other option
    rival: Integers  # the place of the option that outweighs the key, or -1
    subject: Floats
    length: Floats
    findings: Floats

    def total(self, subject: float, length: float, finding: float) -> Floats:
        return self.margin + subject * self.subject - length * self.length + finding * self.findings

    def chances(self) -> Floats:
        odds_against: Floats = np.exp(-(LEVEL + SLOPE * self.total(**WEIGHTS)))
        return 1 / (1 + odds_against)  # scipy's expit takes 0.3 s to import


def signs_of_fault(findings: Iterable[Finding]) -> tuple[str, ...]:
    """Their kinds. A silent judge or a writer that fell short also asks for a review, but says nothing of the key."""
    kinds = {FindingKind(finding.kind) for finding in findings if finding.needs_review}
    return tuple(sorted(kind.value for kind in kinds if kind.raised_by in ("source", "lint") or kind in DOUBTS))


def gather(items: Sequence[Item], matrix: VoteMatrix, kinds: Sequence[Collection[str]]) -> Evidence:
    """`kinds` has each item's signs of a fault. Nothing depends on an option that no member chose, or saw."""
    margin, rival = weighted_margin(matrix)
    subjects = np.unique([item.subject for item in items], return_inverse=True)[1]
    lengths = np.log([1 + len(item.question) for item in items])
    # Findings of one item mostly have one cause, so a second adds less than the first.
    found = [len(each) ** 0.5 if HOLDING_KINDS.isdisjoint(each) else HOLDING_FINDING for each in kinds]
    return Evidence(margin, rival, _united_dissent(margin, subjects), lengths - lengths.mean(), np.array(found))


def weighted_margin(matrix: VoteMatrix) -> tuple[Floats, Integers]:
    """The weight behind the top other option, less the key's, and that option's place if it is ahead."""
    answered, rows = matrix.answered, np.arange(len(matrix.keys))
    accuracy = (matrix.right.sum(0) + 1) / (answered.sum(0) + 2)
    weights = answered.any(0) * accuracy**ABILITY_POWER / kinship(matrix).sum(1)
    weights /= weights.sum() or 1
    support = np.zeros(matrix.pull.shape)
    for member, weight in enumerate(weights):
        support[rows, matrix.choices[:, member]] += weight * answered[:, member]
    heard, for_key = support.sum(1), support[rows, matrix.keys]
    support[rows, matrix.keys] = 0
    lead = (support.max(1) - for_key).round(9)
    # A missing answer says nothing about the key, so it stands for an ordinary one.
    usual = (lead.sum() + ITEMS_TO_TRUST_A_MEAN * USUAL_MARGIN) / (heard.sum() + ITEMS_TO_TRUST_A_MEAN)
    return lead + (1 - heard) * usual, np.where(lead > 0, support.argmax(1), -1)


def _united_dissent(margin: Floats, subjects: Integers) -> Floats:
    """A hard subject splits the panel and wrong keys unite it, so a subject counts where uniting is the commoner.

    With a weak panel, or an honestly hard benchmark, no subject does.
    """
    united, split = (np.bincount(subjects, flags) for flags in (margin > UNITED, np.abs(margin) <= UNITED))
    excess = united - split - np.sqrt(united + split)  # less what luck would give
    shares: Floats = (excess.clip(0) / (np.bincount(subjects) + ITEMS_TO_TRUST_A_SUBJECT))[subjects]
    return shares


def audit(
    items: Sequence[Item],
    votes: Iterable[Vote] | VoteMatrix,
    findings: Iterable[Finding],
    reviews: Sequence[Review] = (),
) -> list[Suspect]:
    """Every item, most suspect first. Those that people have settled come last, with a score of 0."""
    if not items:
        return []
    flags: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        if finding.needs_review:
            flags[finding.source_id].append(finding)
    kinds = [signs_of_fault(flags[item.source_id]) for item in items]
    source_keys = {review.item.source_id: review.item.key for review in reviews}
    unmended = [_before_review(item, source_keys.get(item.source_id)) for item in items]
    matrix = votes if isinstance(votes, VoteMatrix) else VoteMatrix.of_votes(items, votes)
    matrix = replace(matrix, keys=np.array([item.key_index for item in unmended]))
    unlisted: dict[int, dict[int, str]] = defaultdict(dict)
    for (row, place), text in matrix.open_answers.items():
        unlisted[row][place] = text
    given = [Answers(pull, unlisted.get(row, {})) for row, pull in enumerate(matrix.pull.tolist())]
    evidence = gather(unmended, matrix, kinds)
    cases = {
        item.source_id: (item, Signals(prior, flags=flagged))
        for item, prior, flagged in zip(unmended, evidence.chances().round(4).tolist(), kinds, strict=True)
    }
    examples = [
        (review.item, review.signals or cases.get(review.item.source_id, (None, NO_EVIDENCE))[1]) for review in reviews
    ]
    scores = learnt_chances(list(cases.values()), examples, [review.faulty for review in reviews]).round(4).tolist()
    suspects = [
        _suspect(item, answers, rival, flags[item.source_id], score, cases[item.source_id][1])
        for item, answers, rival, score in zip(items, given, evidence.rival.tolist(), scores, strict=True)
    ]
    return sorted(suspects, key=lambda suspect: -suspect.score)


def _before_review(item: Item, source_key: str | None) -> Item:
    """Correcting a subject's keys must not make the rest of that subject look sounder."""
    if source_key and (item.settled or item.unreviewed) and any(option.id == source_key for option in item.options):
        return replace(item, key=source_key)
    return item


def _suspect(
    item: Item, given: Answers, rival: int, findings: Sequence[Finding], score: float, signals: Signals
) -> Suspect:
    if item.settled and HOLDING_KINDS.isdisjoint(signals.flags):
        return Suspect(item.source_id, item.content_hash, 0.0, None, None, "settled by review", False, signals)
    if item.unreviewed and HOLDING_KINDS.isdisjoint(signals.flags):
        return _with_confirmed_key(item, given, findings, score, signals)
    counts, key, other = given.counts, item.key_index, given.runner_up(item)
    agreed = other != key and counts[other] >= max(FEWEST_IN_AGREEMENT, counts[key])
    outvoted = agreed and (3 * counts[other] >= 2 * sum(counts) or signals.prior >= SUSPICIOUS)
    is_known = 0 <= rival < len(item.options) or rival in given.unlisted  # an option that was replaced is no rival
    leader = rival if is_known else other if agreed and 2 * counts[other] > sum(counts) else None
    return _explained(item, given, leader, findings, score, signals, flagged=outvoted)


def _with_confirmed_key(
    item: Item, given: Answers, findings: Sequence[Finding], score: float, signals: Signals
) -> Suspect:
    """People have ruled on the rest, so only what concerns the options that came later can flag it again."""
    findings = [each for each in findings if each.option in item.unreviewed or each.kind in STILL_OPEN]
    rival = max((item.index_of(option) for option in item.unreviewed), key=given.counts.__getitem__)
    if (is_ahead := given.counts[rival] > given.counts[item.key_index]) or findings:
        suspect = _explained(item, given, rival if is_ahead else None, findings, score, signals, flagged=True)
        suggested = suspect.suggested_option if suspect.suggested_option in item.unreviewed else None
        return replace(suspect, fault="several_correct", suggested_option=suggested)
    reason = "its key was confirmed, and it has had options added since"
    score = min(score, CONFIRMED_KEY)
    return Suspect(item.source_id, item.content_hash, score, "several_correct", None, reason, False, signals)


def learnt_chances(
    cases: Sequence[tuple[Item, Signals]], examples: Sequence[tuple[Item, Signals]], faulty: Sequence[bool]
) -> Floats:
    """The chance of a fault in each case: a ridge logistic regression on the examples, on top of the priors."""
    if not examples:
        return np.array([signals.prior for _, signals in cases])
    everything = [*examples, *cases]
    offsets = scipy.special.logit(np.array([signals.prior for _, signals in everything]).clip(1e-6, 1 - 1e-6))
    lengths = np.log([1 + len(item.question) for item, _ in everything])
    traits = [
        lengths - lengths.mean(),
        np.array([any(character.isdigit() for character in item.key_text) for item, _ in everything]),
        np.array([plainly_negated(item.question) for item, _ in everything]),
        *(
            np.array([flag in signals.flags for _, signals in everything])
            for flag in sorted({flag for _, signals in examples for flag in signals.flags})
        ),
    ]
    seen = len(examples)
    # Scaled so that one unit of ridge penalty suits every column.
    shared = np.column_stack(
        [
            np.full(len(everything), LEVEL_SPREAD),
            SLOPE_SPREAD * (offsets - offsets[:seen].mean()),
            *(TRAIT_SPREAD * trait for trait in traits),
        ]
    )
    subjects = np.unique([item.subject for item, _ in everything], return_inverse=True)[1]
    of_subject = scipy.sparse.coo_array((np.full(len(subjects), SUBJECT_SPREAD), (np.arange(len(subjects)), subjects)))
    columns = scipy.sparse.hstack([shared, of_subject], format="csr")  # sparse, so any number of subjects stays cheap
    known, weights = columns[:seen], np.zeros(columns.shape[1])
    for _ in range(NEWTON_STEPS):
        chance = scipy.special.expit(offsets[:seen] + known @ weights)
        curvature = known.T @ known.multiply((chance * (1 - chance))[:, None]) + scipy.sparse.identity(len(weights))
        step = scipy.sparse.linalg.spsolve(curvature.tocsc(), known.T @ (np.array(faulty) - chance) - weights)
        weights += step * LARGEST_STEP / max(LARGEST_STEP, np.abs(known @ step).max())
    learnt: Floats = scipy.special.expit(offsets + columns @ weights)[seen:]
    return learnt
