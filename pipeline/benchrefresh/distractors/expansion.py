"""Adds harvested and generated distractors to each item, and shuffles its options."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from benchrefresh.common.errors import BenchrefreshError
from benchrefresh.common.findings import FindingKind
from benchrefresh.common.hashing import digest
from benchrefresh.common.items import Finding, Item, Option, option_id
from benchrefresh.common.settings.params import ExpandSettings
from benchrefresh.common.wording import excerpt
from benchrefresh.distractors.candidates import Asked, Candidate, Revised
from benchrefresh.distractors.choice import choose
from benchrefresh.distractors.harvest import WrongAnswer
from benchrefresh.distractors.pool import Pool
from benchrefresh.distractors.structured import CallResult, all_unreadable
from benchrefresh.distractors.writer import Writer, WriterRequest
from benchrefresh.models.client import Client
from benchrefresh.sources.options.arrangement import Arrangement, arrangement, plainly_negated

# After replies on this many items with no list among them, further attempts would only cost money.
HOPELESS_ITEMS = 20


class Expander:
    """Pools are rebuilt from stored replies, so verify can go on from where expand stopped, in another process."""

    def __init__(
        self,
        settings: ExpandSettings,
        client: Client,
        seed: int,
        as_read: Mapping[str, Sequence[str]] | None = None,
        harvest: Iterable[WrongAnswer] = (),
    ) -> None:
        """`as_read` has the options before any correction, so that none that people removed is written again."""
        self.settings = settings
        self.writer = Writer(settings, client)
        self.seed = seed
        self.as_read = as_read or {}
        self.harvest: dict[str, list[WrongAnswer]] = defaultdict(list)
        for answer in harvest:
            self.harvest[answer.source_id].append(answer)
        self.pools: dict[str, Pool] = {}

    def arrangement(self, item: Item) -> Arrangement:
        return arrangement(item.original, extend=self.settings.extend)

    def why_left_alone(self, item: Item) -> str | None:
        original = item.original
        if reason := self.arrangement(original).why_left_alone:
            return reason
        if self.writer.prompt.is_template and not item.open_answer and plainly_negated(item.question):
            return "its question is negated, which the prompt for small writers does not handle"
        return writers_doubt(self.pools.get(item.source_id))

    def fill(self, items: Sequence[Item], withheld: Mapping[str, Sequence[str]]) -> list[Item]:
        """Tops the items up, never with a withheld text or its equal."""
        short = [item.original for item in items if self._needs_writer(item)]
        new = {
            item.source_id: self.new_pool(item, self.settings.options - len(item.options))
            for item in short
            if item.source_id not in self.pools
        }
        self.write_for(new.values())
        self.pools |= new
        for pool in new.values():
            pool.first_candidates = len(pool.candidates)
        thinned = [self.pools[item.source_id] for item in short if withheld.get(item.source_id)]
        self.write_for(thinned, lambda pool: pool.next_order(len(withheld[pool.item.source_id])))
        return [self._filled(item, withheld.get(item.source_id, ())) for item in items]

    def new_pool(self, item: Item, needed: int, taken: Sequence[str] = ()) -> Pool:
        barred = self.as_read.get(item.source_id, ()) if item.corrected else ()
        return Pool(self._without_last(item), needed, barred, taken, self.harvest[item.source_id])

    def write_for(
        self, pools: Iterable[Pool], next_order: Callable[[Pool], WriterRequest | None] = Pool.next_order
    ) -> None:
        pools = due = list(pools)
        while orders := {
            pool: order
            for pool in due
            if len(pool.replies) < self.settings.attempts
            and (order := self._check_order(pool) if writers_doubt(pool) else next_order(pool))
        }:
            for pool, written in zip(orders, self.writer.write(list(orders.values())), strict=True):
                pool.add(written)
            self.check_it_wrote([call for pool in pools for call in pool.calls], HOPELESS_ITEMS)
            due = list(orders)

    def _check_order(self, pool: Pool) -> WriterRequest | None:
        return None if self.settings.temperature == 0 else pool.check_order()

    def check_it_wrote(self, calls: Sequence[CallResult], fewest_items: int = 1) -> None:
        if all_unreadable(calls, fewest_items):
            raise BenchrefreshError(
                f"{self.writer.label}: none of its replies holds a list of options. Use a model and server that "
                "follow a JSON schema, set `prompt: writer-small-1` under `expand`, or raise `max_tokens` there."
            )

    def chosen(self, item: Item, pool: Pool, size: int, withheld: Sequence[str] = ()) -> list[Option]:
        """The options from the pool that bring the item up to `size`, as far as it can."""
        spent, added = {*item.texts, *withheld}, list[Option]()
        left = [text for text in pool.usable if text not in spent]
        # The commonest wrong answers come first and written ones last. Among equals, those that hide the key best.
        for _, equals in groupby(left, key=lambda text: len(pool.harvested.get(text, ()))):
            shown = self._without_last(replace(item, options=(*item.options, *added)))
            room = size - len(item.options) - len(added)
            added += (self._option(text, pool) for text in choose(shown, list(equals), len(shown.options) + room))
        return added

    def _option(self, text: str, pool: Pool) -> Option:
        if members := pool.harvested.get(text):
            return Option(option_id(text), text, origin="harvested", given_by=members)
        return Option(option_id(text), text, origin="generated", writer=self.settings.model, mistake=pool.usable[text])

    def shuffled(self, item: Item) -> Item:
        """Each option draws its own place, so no other item or option affects the order."""
        layout, source_hash = self.arrangement(item), item.original.content_hash
        if layout.keeps_order:
            return item
        last = {each: place for place, each in enumerate(layout.last)}
        options = sorted(
            item.options, key=lambda each: (last.get(each.id, -1), digest([self.seed, source_hash, each.id]))
        )
        return replace(item, options=tuple(options))

    def _needs_writer(self, item: Item) -> bool:
        is_short = len(item.options) < self.settings.options
        return is_short and not self.why_left_alone(item) and not self.arrangement(item).combinations

    def _without_last(self, item: Item) -> Item:
        """A closing "None of the above" shows no style, and the writer would take it as a reason to leave the item."""
        last = self.arrangement(item).last
        return replace(item, options=tuple(each for each in item.options if each.id not in last)) if last else item

    def _filled(self, item: Item, withheld: Sequence[str]) -> Item:
        pool, size = self.pools.get(item.source_id), self.settings.options
        if writers_doubt(pool):
            return item.original
        if pool:
            added = self.chosen(item, pool, size, withheld)
        else:
            unused = [text for text in self.arrangement(item).combinations if text not in (*item.texts, *withheld)]
            added = [Option(option_id(text), text, origin="generated") for text in unused]
            added = added[: max(size - len(item.options), 0)]
        return self.shuffled(replace(item, options=(*item.options, *added)))


def writers_doubt(pool: Pool | None) -> str | None:
    """An open answer has no options yet that could depend on each other."""
    doubt = pool and not pool.item.open_answer and pool.description.doubt
    return f"the writer says that {doubt}" if doubt else None


def rejections(candidates: Iterable[Candidate]) -> list[Finding]:
    return [
        Finding(each.source_id, FindingKind.REJECTED_OPTION, f"{each.refusal}: {excerpt(each.text)}")
        for each in candidates
        if each.refusal
    ]


def expand(items: Sequence[Item], expander: Expander) -> Revised:
    result = Revised(expander.fill(items, {}))
    for item in items:
        result.findings += _findings(item, expander)
        if pool := expander.pools.get(item.source_id):
            result.candidates += pool.candidates[: pool.first_candidates]
            result.asked.append(Asked(item.source_id, pool.needed))
            result.calls += pool.calls
    return result


def _findings(item: Item, expander: Expander) -> Iterator[Finding]:
    if len(item.options) < expander.settings.options and (reason := expander.why_left_alone(item)):
        yield Finding(item.source_id, FindingKind.NOT_EXPANDED, reason)
    if pool := expander.pools.get(item.source_id):
        if pool.calls and not any(call.readable for call in pool.calls):
            said = pool.calls[-1].gap
            detail = "no reply held a list of options" if said is None else f"no reply came: {said or 'it was refused'}"
            yield Finding(item.source_id, FindingKind.WRITER_FAILED, detail)
        if pool.description.negated:
            yield Finding(item.source_id, FindingKind.NEGATED_QUESTION, "the writer reads the question as negated")
        yield from rejections(pool.candidates[: pool.first_candidates])
