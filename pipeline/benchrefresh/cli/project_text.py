"""What `run`, `status` and `explain` print."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from textwrap import indent

from benchrefresh.common.findings import plain_name
from benchrefresh.common.items import LETTERS, Decision, Item, Option, Vote
from benchrefresh.common.wording import counted, dollars, excerpt, printable
from benchrefresh.panel.project import QUEUE
from benchrefresh.release.contents import open_release
from benchrefresh.release.core import EXCLUSIONS
from benchrefresh.release.folder import read_manifest
from benchrefresh.release.rendering import Table
from benchrefresh.scoring.marking import is_right
from benchrefresh.stages.runner.last_run import History
from benchrefresh.stages.runner.summary import Summary

FATES = {
    "released": "released",
    "duplicate": "left out as a duplicate",
    "held": "held back for review",
    "dropped": "dropped",
    "refused": "refused",
    "other_split": "left out",
}


def item_lines(item: Item) -> list[str]:
    options = (
        f"{'*' if option.id == item.key else ' '} {letter}. {option.text}{_remarks(option, item.key)}"
        for letter, option in zip(LETTERS, item.options, strict=False)
    )
    return [item.question, *options]


def _remarks(option: Option, key: str) -> str:
    remarks = [
        option.origin != "source" and (f"written by {option.writer}" if option.writer else option.origin),
        option.given_by and f"the answer of {', '.join(option.given_by)}",
        option.mistake and f"mistake: {option.mistake}",
        option.replaces and f"replaces {excerpt(option.replaces)}",
        option.verdict == "approved" and "the judge approves",
        option.verdict == "doubted" and ("the judge doubts it" if option.id == key else "the judge thinks it right"),
    ]
    return f"  [{'; '.join(each for each in remarks if each)}]" if any(remarks) else ""


def history_text(history: History) -> str:
    item, as_read = history.item, history.as_read
    known = item or as_read
    name = f"{history.source_id}" + (f" (question_id {known.question_id})" if known else "")
    lines = [f"{name}: {FATES.get(history.fate, history.fate)}", f"  {history.reason}"]
    lines += [f"  {history.rule}"] * bool(history.votes)
    lines += ["  It is in the core subset."] * history.core
    lines += [f"  Not in core: {EXCLUSIONS[each].lower()}." for each in [history.core_exclusion] if each]
    lines += ["  It is held out: keep what follows private."] * history.held_out
    lines += ["  Its options are as an earlier release had them."] * history.carried
    lines += ["  It was too easy to expand."] * (history.too_easy_to_expand and not history.carried)
    topic = f", {known.subject}" if known and known.subject else ""
    sections = {
        f"In the source ({history.source}{topic}; * marks the key)": item_lines(as_read) if as_read else [],
        "Now": item_lines(item) if item and item != as_read else [],
        "Findings": [f"{plain_name(each.kind)}: {each.detail}" for each in history.findings],
        "The writer's other candidates": _candidates(history),
        "Votes": [_vote(vote, history) for vote in history.votes],
        "Decisions": [_decision(each) for each in history.decisions],
        "Decisions that no longer apply": [_decision(each) for each in history.lapsed],
        "Audit": [f"score {each.score:.2f}: {each.reason}" for each in [history.suspicion] if each and each.fault],
    }
    for title, body in sections.items():
        if text := "\n".join(body):
            lines += ["", title, indent(text, "  ")]
    if history.outdated:
        lines += ["", f"This describes the last run, and since then {history.outdated[0]}."]
    return printable("\n".join(lines))


def _candidates(history: History) -> Iterator[str]:
    used = history.item.texts if history.item else ()
    for each in {each.text: each for each in history.candidates if each.refusal or each.text not in used}.values():
        yield f"{each.text}  [{each.refusal or 'not chosen'}{f': {each.reason}' if each.reason else ''}]"


def _vote(vote: Vote, history: History) -> str:
    item = history.item
    if vote.text and item and vote.status == "answered":
        return f"{vote.member}: {excerpt(vote.text)}, {'right' if is_right(item, vote.option) else 'wrong'}"
    if vote.option is None or item is None:
        said: Iterable[str] = (f" ({gap.said})" for gap in history.gaps if gap.member == vote.member)
        return f"{vote.member}: no answer, {vote.status}{''.join(said)}"
    if vote.option not in {option.id for option in item.options}:
        return f"{vote.member}: an option that has since been replaced, wrong"
    return f"{vote.member}: {item.letter_of(vote.option)}, {'right' if is_right(item, vote.option) else 'wrong'}"


def _decision(decision: Decision) -> str:
    options = decision.basis.options if decision.basis else {}
    about = [excerpt(text) for text in (options.get(decision.option or ""), decision.text) if text]
    what = " ".join([decision.action.replace("_", " "), " to ".join(about)]).strip()
    return f"{decision.time.date()}, {decision.reviewer}: {what}" + (f" ({decision.note})" if decision.note else "")


SET_ASIDE = {
    "duplicate": "duplicate",
    "held": "held back for review",
    "dropped": "dropped by reviewers",
    "refused": "refused",
    "other_split": "in other splits",
}


def summary_text(summary: Summary, folder: Path, *, just_ran: bool) -> str:
    replies = f"{summary.stored_replies:,} stored" + (f", {summary.model_calls:,} of them new" if just_ran else "")
    if summary.release is None:
        start = [f"{summary.name}: no release yet", f"  Replies   {replies}", *_spend_lines(summary, just_ran)]
        return "\n".join([*start, "", "Next: benchrefresh plan, then benchrefresh run"])
    counts = summary.counts
    aside = ", ".join(f"{counts[fate]:,} {words}" for fate, words in SET_ASIDE.items() if counts.get(fate))
    undecided = f", {counts['undecided']:,} undecided for lack of votes" if counts["undecided"] else ""
    lines = [
        f"{summary.name}: release in {summary.release} is {'OUT OF DATE' if summary.outdated else 'up to date'}",
        *(f"  - {reason}" for reason in summary.outdated),
        f"  Source    {counted(counts['source_records'], 'record')}"
        + (f" ({aside})" if aside else "")
        + (f", and {counts['held_out']:,} held out" if counts.get("held_out") else ""),
        f"  Full      {counted(counts['full'], 'item')}",
        f"  Hard      {counted(counts['hard'], 'item')}{undecided}",
        *([f"  Core      {counted(counts['core'], 'item')}"] if "core" in counts else []),
        f"  Options   {counts['generated_options']:,} generated, {counts['withheld_options']:,} rejected by the judge",
        f"  Panel     {counted(counts['members'], 'member')}, {counted(counts['missing_votes'], 'vote')} missing",
        *_review_lines(summary.release),
        f"  Replies   {replies}",
        *_spend_lines(summary, just_ran),
        *(f"Warning: {warning}" for warning in summary.warnings),
        "",
        "Next:",
    ]
    if summary.outdated:
        lines.append("  Bring it up to date: benchrefresh run")
    else:
        lines.append(f"  Open {summary.release / 'report.html'}")
        if waiting := counts["pending_review"] + counts["held"]:
            lines.append(f"  Review what is flagged ({counted(waiting, 'item')}), starting with {folder / QUEUE}:")
            lines.append("    benchrefresh review export FILE.xlsx, or review serve and review push")
    return printable("\n".join(lines))


def _spend_lines(summary: Summary, just_ran: bool) -> list[str]:
    if not (summary.total_cost or summary.unpriced_replies):
        return []
    this_run = f"{dollars(summary.cost)} in this run, " if just_ran else ""
    unpriced = counted(summary.unpriced_replies, "reply", "replies")
    left_out = f", without {unpriced} of no known price" if summary.unpriced_replies else ""
    return [f"  Spent     {this_run}{dollars(summary.total_cost)} in all{left_out}"]


def _review_lines(release: Path) -> list[str]:
    review = read_manifest(release).review
    if not review or not review["reviewed"]:
        return []
    return [
        f"  Review    {counted(review['reviewed'], 'item')} settled, {review['faulty']:,} of them faulty",
        *(
            f"            faulty items left in {part}: {left['rate']:.1%} ({left['low']:.1%} to {left['high']:.1%})"
            for part, left in review["remaining_error"].items()
            if left
        ),
    ]


ITEMS_SHOWN = 20
HEADER = ("Stage", "Model", "Calls", "Tokens in", "Tokens out", "Cost", "Calls for all", "Cost for all")


def pilot_text(summary: Summary) -> str:
    record, folder = summary.pilot, summary.release
    assert record is not None and folder is not None
    lines = []
    for item in open_release(folder).items[:ITEMS_SHOWN]:
        lines += [f"{item.source_id} {item.subject}".rstrip(), indent("\n".join(item_lines(item)), "  "), ""]
    lines.append(
        f"{summary.name}: a pilot on {record.items:,} of {counted(record.all_items, 'item')} is in {folder}. "
        f"Hard: {summary.counts['hard']:,}."
    )
    if record.spends:
        rows = [
            (
                *(each.stage, each.model, each.calls, each.input_tokens, each.output_tokens),
                *(dollars(each.cost), each.projected_calls, dollars(each.projected_cost)),
            )
            for each in record.spends
        ]
        lines += [
            *Table(HEADER, rows, left=(0, 1)).lines,
            f"The pilot's replies cost {dollars(record.cost)}. At that rate a full run would cost "
            f"{dollars(record.projected_cost)}, these replies included: it will not buy them again.",
        ]
    if any(each.cost is None for each in record.spends):
        lines.append("The totals leave out the models marked ?. Give them a `price`.")
    lines += [f"Warning: {warning}" for warning in summary.warnings]
    lines += [
        "",
        "Next:",
        f"  Read all its items in {folder / 'report.html'}",
        f"  To compare another writer or prompt, rename {folder}, run a new pilot, and `benchrefresh diff` the two",
        "  Run every item: benchrefresh run",
    ]
    return printable("\n".join(lines))
