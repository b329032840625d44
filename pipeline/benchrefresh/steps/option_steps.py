"""The steps that write and judge options: expand and verify."""

from functools import cached_property

from benchrefresh.stages.expand import Expanded, Expander, expand
from benchrefresh.stages.judge import Judge
from benchrefresh.stages.lint import Linted
from benchrefresh.stages.verify import Verified, verify
from benchrefresh.steps.context import Context


class OptionSteps:
    def __init__(self, context: Context) -> None:
        self.context = context

    @cached_property
    def expander(self) -> Expander | None:
        params = self.context.params
        return Expander(params.expand, self.context.client, params.seed) if params.expand else None

    @cached_property
    def judge(self) -> Judge | None:
        settings = self.context.params.verify
        return Judge(settings, self.context.client) if settings else None

    def expand(self) -> Expanded:
        items = self.context.work.load("lint", Linted).items
        return expand(items, self.expander) if self.expander else Expanded(items)

    def verify(self) -> Verified:
        items = self.context.work.load("expand", Expanded).items
        return verify(items, self.judge, self.expander) if self.judge else Verified(items)
