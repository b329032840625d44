"""The keys of a panel member that is a set of recorded answers."""

from pydantic import Field

from benchrefresh.settings.loading import Settings


class RecordedMembers(Settings):
    """Answers bought elsewhere: one member for each model in them."""

    answers: str = Field(min_length=1)
    models: list[str] | None = Field(default=None, min_length=1)
    protocol: str | None = None  # a description for readers of the release; nothing is run
