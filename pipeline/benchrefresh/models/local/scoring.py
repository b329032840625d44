"""Log-probabilities of continuations, with every shared start of a prompt computed once."""

import copy
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from benchrefresh.models.local.decoder import SHORTEST_SHARED_PREFIX, batches, common_prefix_length
from benchrefresh.models.local.weights import Weights


class TokenRow(NamedTuple):
    """One pass through the model. Continuations that differ only in their last token, as letters do, share one."""

    owner: int
    context: list[int]
    endings: dict[int, list[int]]  # by their place in the request

    @property
    def lead(self) -> list[int]:
        return next(iter(self.endings.values()))[:-1]


ScoredTokens = tuple[int, dict[int, float]]  # a row's owner, and the log-probability of each of its endings


def rows_for(owner: int, context: list[int], endings: list[list[int]]) -> list[TokenRow]:
    by_lead: dict[tuple[int, ...], dict[int, list[int]]] = defaultdict(dict)
    for place, ending in enumerate(endings):
        by_lead[tuple(ending[:-1])][place] = ending
    return [TokenRow(owner, context, group) for group in by_lead.values()]


def score_rows(weights: Weights, rows: list[TokenRow]) -> Iterator[ScoredTokens]:
    if not weights.seq2seq:
        yield from _score_causal(weights, rows, None, 0)
        return
    start = weights.model.generation_config.decoder_start_token_id
    for batch in batches(rows, lambda row: len(row.context)):
        contexts = {row.owner: row.context for row in batch}
        tokens, mask = weights.padded(list(contexts.values()))
        owners = weights.tensor([list(contexts).index(row.owner) for row in batch])
        output = weights.forward(
            encoder_outputs=(weights.encoded(tokens, mask)[owners],),
            attention_mask=mask[owners],
            decoder_input_ids=weights.padded([[start, *row.lead] for row in batch])[0],
            use_cache=False,
        )
        for row, logits in zip(batch, output.logits, strict=True):
            yield scored(row, logits[: len(row.lead) + 1])


def _score_causal(weights: Weights, rows: list[TokenRow], cache: Any, depth: int) -> Iterator[ScoredTokens]:
    """`cache` holds the first `depth` tokens, which all the rows share."""
    groups: dict[tuple[int, ...], list[TokenRow]] = defaultdict(list)
    alone = []
    for row in rows:
        # A context's last token always stays out of the cache: its output scores the first token of an ending.
        if weights.shares_prefixes and len(row.context) > depth + SHORTEST_SHARED_PREFIX:
            groups[tuple(row.context[depth : depth + SHORTEST_SHARED_PREFIX])].append(row)
        else:
            alone.append(row)
    for group in groups.values():
        if len(group) == 1:
            alone += group
            continue
        shared = common_prefix_length([row.context[:-1] for row in group])
        output = weights.forward(
            input_ids=weights.tensor([group[0].context[depth:shared]]),
            cache=_copies(cache, 1),
            use_cache=True,
            logits_to_keep=1,
        )
        yield from _score_causal(weights, group, output.cache, shared)
    for batch in batches(alone, lambda row: len(row.context) + len(row.lead)):
        yield from _score_batch(weights, batch, cache, depth)


def _score_batch(weights: Weights, batch: list[TokenRow], cache: Any, depth: int) -> Iterator[ScoredTokens]:
    # Padding on the right needs no mask, since no token looks ahead.
    tokens, _ = weights.padded([row.context[depth:] + row.lead for row in batch])
    spans = [range(len(row.context) - depth - 1, len(row.context) - depth + len(row.lead)) for row in batch]
    wanted = sorted({place for span in spans for place in span})
    logits = weights.forward(
        input_ids=tokens,
        cache=_copies(cache, len(batch)),
        use_cache=cache is not None,
        logits_to_keep=weights.tensor(wanted),
    ).logits
    if logits.shape[1] != len(wanted):  # a model that ignores `logits_to_keep`
        logits = logits[:, wanted]
    for row, span, row_logits in zip(batch, spans, logits, strict=True):
        first = wanted.index(span.start)
        yield scored(row, row_logits[first : first + len(span)])


def _copies(cache: Any, count: int) -> Any:
    """Views of the cache, for a batch. The model appends into new tensors, so the original stays as it is."""
    if cache is None:
        return None
    copies = copy.copy(cache)
    copies.layers = [copy.copy(layer) for layer in cache.layers]
    for layer in copies.layers:
        layer.keys, layer.values = layer.keys.expand(count, -1, -1, -1), layer.values.expand(count, -1, -1, -1)
    return copies


def scored(row: TokenRow, logits: Any) -> ScoredTokens:
    logprobs = logits.float().log_softmax(-1).cpu()
    return row.owner, {
        place: float(logprobs[range(len(ending)), ending].sum()) for place, ending in row.endings.items()
    }
