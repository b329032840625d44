"""Recorded answers to one item, whatever file they came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from benchrefresh.common.errors import InputError
from benchrefresh.scoring.answers.cells import Choice, Fingerprint, choice_in
from benchrefresh.scoring.logs.samples import Exchange
from benchrefresh.sources.formats.records import RawRecord, RawTable
from benchrefresh.sources.layout.drafts import Quotation

NO_EXCHANGE = Exchange()


@dataclass(eq=False, slots=True)
class AnswerRow:
    where: str
    table: RawTable
    record: RawRecord  # the item's part of it
    choices: dict[str, Choice | None]  # by model. None leaves it to be read from the reply
    texts: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by model: as written, where it may be open

    # What names the item
    subject: str = ""
    own_id: str = ""
    question_id: str = ""
    wordings: Sequence[Quotation] = ()  # empty for a row with an id alone; options are empty for a question alone
    fingerprint: Fingerprint | None = None
    on_release: bool = False  # its letters are known to count in a release's order

    # Only for a row of one model
    protocol: str = ""
    variant: str = ""
    scored_right: bool | None = None  # the harness's own verdict
    is_reread: bool = False  # its choice is our reading of the reply, and not the harness's
    exchange: Exchange = NO_EXCHANGE
    doubt: str = ""  # why its reply cannot be read

    @property
    def options(self) -> tuple[str, ...]:
        return self.wordings[0][1] if self.wordings else ()

    @property
    def is_bare_id(self) -> bool:
        return bool(self.own_id) and not (self.wordings or self.fingerprint)

    @property
    def reply(self) -> str | None:
        if self.doubt:
            raise InputError(f"{self.table.name}, {self.record.where}: {self.doubt}.")
        return self.exchange.reply

    def read_reply(self, options: Sequence[str]) -> Choice:
        """With the default reader. `options` are in the order logged, which need not be the order shown."""
        if self.exchange.cut_off:
            return "truncated"
        choice = choice_in(self.reply or "", self.as_shown(options))
        return self.as_logged(choice, options) if isinstance(choice, int) else choice

    def without_reply(self) -> "AnswerRow":
        return replace(self, exchange=NO_EXCHANGE, doubt="")

    def as_shown(self, options: Sequence[str]) -> Sequence[str]:
        order = self.exchange.order
        return [options[place] for place in order] if len(order) == len(options) else options

    def as_logged(self, place: int, options: Sequence[str]) -> int:
        order = self.exchange.order
        return order[place] if len(order) == len(options) and place < len(order) else place
