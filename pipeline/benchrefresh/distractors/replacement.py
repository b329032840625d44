"""Replaces the wrong options that no panel member chose, round by round."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from benchrefresh.common.findings import FindingKind
from benchrefresh.common.items import Finding, Item, Option, Vote
from benchrefresh.common.wording import counted, excerpt
from benchrefresh.distractors.candidates import Revised, is_new
from benchrefresh.distractors.expansion import Expander, rejections, writers_doubt
from benchrefresh.distractors.judge import Judge
from benchrefresh.distractors.verification import verify

Poll = Callable[[Sequence[Item]], Iterable[Vote]]


def unpicked(item: Item, votes: Collection[Vote]) -> list[Option]:
    """The wrong options that were put to the panel and that nobody chose.

    `votes` may be on the item as it reads, on the source's options, or on an earlier round's. A failure is no sign
    that an option is weak, so a version counts only where at least half of those who were asked gave an answer.
    """
    chosen = {vote.option for vote in votes}
    offered: set[str] = set()
    for version in (item, item.original):
        statuses = [vote.status for vote in votes if vote.content_hash == version.content_hash]
        if statuses and 2 * statuses.count("answered") >= len(statuses):
            offered |= {option.id for option in version.options}
    return [option for option in item.options if option.id in offered - chosen - {item.key}]


class Replacer:
    def __init__(self, expander: Expander, judge: Judge | None, poll: Poll) -> None:
        self.expander = expander
        self.judge = judge
        self.poll = poll

    def replace(self, items: Sequence[Item], withheld: Mapping[str, Sequence[str]]) -> Revised:
        """`withheld` has the texts that the judge has already turned down, by item."""
        result = Revised()
        current = {item.source_id: item for item in items}
        spent = {item.source_id: list(withheld.get(item.source_id, ())) for item in items}
        votes: dict[str, set[Vote]] = defaultdict(set)
        due = [item for item in items if self._may_change(item)]
        for round_number in range(self.expander.settings.replace_rounds + 1):
            for vote in self.poll(due) if due else ():
                votes[vote.source_id].add(vote)
            if round_number == self.expander.settings.replace_rounds:
                break
            weak = {item.source_id: self._weak(item, votes[item.source_id]) for item in due}
            changed = self._round([item for item in due if weak[item.source_id]], weak, spent, result)
            restored = {each.source_id for each in result.findings if each.kind == FindingKind.NOT_EXPANDED}
            due = [item for item in changed if item.source_id not in restored and item != current[item.source_id]]
            current |= {item.source_id: item for item in changed}
        for item in current.values():
            result.items.append(item)
            result.findings += _findings(item, votes[item.source_id])
        return result

    def _may_change(self, item: Item) -> bool:
        """An item that the judge doubts is on its way to people, who should see what was doubted."""
        is_clean = self.judge is None or all(option.verdict == "approved" for option in item.options)
        return is_clean and not self.expander.why_left_alone(item) and not self.expander.arrangement(item).combinations

    def _weak(self, item: Item, votes: Collection[Vote]) -> list[Option]:
        if not self._may_change(item):
            return []
        last = self.expander.arrangement(item).last
        return [option for option in unpicked(item, votes) if option.id not in last and option.origin != "edited"]

    def _round(
        self,
        items: Sequence[Item],
        weak: Mapping[str, Sequence[Option]],
        spent: Mapping[str, list[str]],
        result: Revised,
    ) -> list[Item]:
        pools = [self.expander.new_pool(item, len(weak[item.source_id]), spent[item.source_id]) for item in items]
        self.expander.write_for(pools)
        drafts, restored = [], []
        for item, pool in zip(items, pools, strict=True):
            result.calls += pool.calls
            result.candidates += pool.candidates
            result.findings += rejections(pool.candidates)
            going = sorted(weak[item.source_id], key=lambda option: (option.position is not None, option.id))
            if doubt := writers_doubt(pool):
                result.findings.append(Finding(item.source_id, FindingKind.NOT_EXPANDED, doubt))
                restored.append(item.original)
            elif new := self.expander.chosen(_without(item, going), pool, len(item.options)):
                spent[item.source_id].extend(option.text for option in (*going[: len(new)], *new))
                drafts.append((item, dict(zip(new, going, strict=False))))
        return [*restored, *self._judged(drafts, result)]

    def _judged(self, drafts: Sequence[tuple[Item, dict[Option, Option]]], result: Revised) -> Iterator[Item]:
        """Each draft is an item with the option that each new one would replace. Only approved ones do."""
        tried = [self._swapped(item, swaps) for item, swaps in drafts]
        if self.judge is None:
            yield from tried
            return
        verified = verify(tried, self.judge, None)
        result.candidates += verified.candidates
        result.calls += verified.calls
        restored = {each.source_id for each in verified.findings if each.kind == FindingKind.NOT_EXPANDED}
        # Where the judge now says nothing, the earlier verdicts stand.
        known = (FindingKind.UNVERIFIED, FindingKind.NEGATED_QUESTION)
        result.findings += (each for each in verified.findings if each.kind not in known or each.source_id in restored)
        for (item, swaps), draft, judged in zip(drafts, tried, verified.items, strict=True):
            if item.source_id in restored:
                yield judged
                continue
            now = {option.id: option for option in judged.options}
            approved = {
                now[new.id]: old for new, old in swaps.items() if new.id in now and now[new.id].verdict == "approved"
            }
            doubted = {option.id: option for option in judged.options if option.verdict == "doubted"}
            withheld = [option for option in draft.options if option.id not in now]
            options = [doubted.get(option.id, option) for option in _without(item, withheld).options]
            yield self._swapped(replace(item, options=tuple(options)), approved)

    def _swapped(self, item: Item, swaps: Mapping[Option, Option]) -> Item:
        # A replacement's replacement still stands in for the option that the item first had.
        new = [replace(option, replaces=(is_new(old) and old.replaces) or old.text) for option, old in swaps.items()]
        rest = _without(item, list(swaps.values()))
        return self.expander.shuffled(
            replace(rest, options=(*rest.options, *new), retired=(*item.retired, *swaps.values()))
        )


def _without(item: Item, options: Sequence[Option]) -> Item:
    gone = {option.id for option in options}
    kept = tuple(option for option in item.options if option.id not in gone)
    return replace(
        item, options=kept, retired=(*item.retired, *(each for each in options if each.position is not None))
    )


def _findings(item: Item, votes: Collection[Vote]) -> Iterator[Finding]:
    latest = [vote.option for vote in votes if vote.content_hash == item.content_hash]
    for option in item.options:
        if is_new(option) and option.replaces is not None:
            detail = f"{excerpt(option.replaces, 200)} gave way to {excerpt(option.text, 200)}"
            yield Finding(item.source_id, FindingKind.REPLACED_OPTION, detail)
        if is_new(option) and (pull := latest.count(option.id)) > latest.count(item.key):
            detail = f"{excerpt(option.text)} has {counted(pull, 'vote')}, and the key {latest.count(item.key)}"
            yield Finding(item.source_id, FindingKind.TEMPTING_OPTION, detail, True, option.id)
