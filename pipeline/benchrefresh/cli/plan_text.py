"""A plan, for people and as JSON."""

from benchrefresh.common.files import json_bytes
from benchrefresh.common.wording import dollars, printable
from benchrefresh.models.dry_run import GUESSED_OUTPUT_TOKENS, Plan
from benchrefresh.release.rendering import Table

HEADER = ("Stage", "Model", "Stored", "Calls", "Tokens in", "Tokens out", "Cost", "At most")


def plan_json(plan: Plan) -> str:
    return json_bytes(plan).decode().rstrip()


def plan_text(plan: Plan) -> str:
    lines = plan.estimates
    if not any(line.calls for line in lines):
        return f"A run would make no model call. Spent so far: {dollars(plan.spent)}."
    numbers = [(line.stored, line.calls, line.input_tokens, line.output_tokens) for line in lines]
    cost, at_most = sum(line.cost or 0 for line in lines), sum(line.cost_at_most or 0 for line in lines)
    rows: list[tuple[object, ...]] = [
        (line.stage, line.model, *counts, dollars(line.cost), dollars(line.cost_at_most))
        for line, counts in zip(lines, numbers, strict=True)
    ]
    rows.append(("total", "", *map(sum, zip(*numbers, strict=True)), dollars(cost), dollars(at_most)))
    text = Table(HEADER, rows, left=(0, 1)).lines
    text += [
        "",
        f"Spent so far: {dollars(plan.spent)}"
        + ("." if plan.budget is None else f", of a budget of {dollars(plan.budget)}."),
        f"Tokens are estimates. A reply counts as the model's usual length, at first {GUESSED_OUTPUT_TOKENS}.",
        '"At most" has every reply fill its token budget.'
        + " Second rounds of writing and judging come on top."
        * any(line.stage in ("expand", "verify") for line in lines),
    ]
    if any(line.calls and line.cost is None for line in lines):
        text.append("The total leaves out the models marked ?. Give them a `price`.")
    if plan.budget is not None and plan.spent + cost > plan.budget:
        text.append("Warning: the run is likely to stop at the budget.")
    return printable("\n".join(text))
