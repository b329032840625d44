"""A plan, for people and as JSON."""

from benchrefresh.cli.layout import columns
from benchrefresh.common.files import json_bytes
from benchrefresh.common.wording import dollars, printable
from benchrefresh.models.dry_run import GUESSED_OUTPUT_TOKENS, Plan

HEADER = ("Stage", "Model", "Stored", "Calls", "Tokens in", "Tokens out", "Cost", "At most")


def plan_json(plan: Plan) -> str:
    return json_bytes(plan).decode().rstrip()


def plan_text(plan: Plan) -> str:
    lines = plan.estimates
    if not any(line.calls for line in lines):
        return f"A run would make no model call. Spent so far: {dollars(plan.spent)}."
    numbers = [(line.stored, line.calls, line.input_tokens, line.output_tokens) for line in lines]
    costs = [(line.cost, line.cost_at_most) for line in lines]
    total_cost = [sum(cost or 0 for cost in column) for column in zip(*costs, strict=True)]
    rows = [
        *(_row(line.stage, line.model, each, cost) for line, each, cost in zip(lines, numbers, costs, strict=True)),
        _row("total", "", tuple(map(sum, zip(*numbers, strict=True))), tuple(total_cost)),
    ]
    text = columns(HEADER, rows, left=(0, 1))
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
    if plan.budget is not None and plan.spent + total_cost[0] > plan.budget:
        text.append("Warning: the run is likely to stop at the budget.")
    return printable("\n".join(text))


def _row(stage: str, model: str, numbers: tuple[int, ...], costs: tuple[float | None, ...]) -> tuple[str, ...]:
    return (
        stage,
        model,
        *(f"{number:,}" for number in numbers),
        *("?" if cost is None else dollars(cost) for cost in costs),
    )
