"""The one list of stages, which both the Prefect flow and dvc.yaml are made from."""

from typing import Literal, NamedTuple

from benchrefresh.project import ANSWERS, DECISIONS, METRICS, OWN_PROTOCOLS, QUEUE, RELEASE, SOURCES
from benchrefresh.prompts import PROMPTS


class Stage(NamedTuple):
    name: str
    summary: str
    after: tuple[str, ...] = ()  # the stages whose work it reads
    reads: tuple[str, ...] = ()
    uses_params: bool = False
    uses_panel: Literal["no", "who_votes", "all"] = "no"
    writes: tuple[str, ...] = ()  # besides its work folder


STAGES = (
    Stage("ingest", "read the sources", reads=(SOURCES,), uses_params=True),
    Stage("lint", "find duplicates and broken items", ("ingest",), (DECISIONS,)),
    Stage("expand", "write distractors", ("ingest", "lint"), (PROMPTS,), uses_params=True),
    Stage("verify", "judge every option", ("ingest", "expand"), (PROMPTS,), uses_params=True),
    Stage("decide", "apply reviewers' decisions", ("ingest", "lint", "verify"), (DECISIONS, PROMPTS), uses_params=True),
    Stage("vote", "ask the panel", ("ingest", "decide"), (ANSWERS, OWN_PROTOCOLS), uses_panel="who_votes"),
    Stage(
        "audit",
        "rank suspect items",
        ("ingest", "lint", "expand", "verify", "decide", "vote"),
        writes=(QUEUE,),
    ),
    Stage("select", "choose the hard subset", ("ingest", "lint", "decide", "vote", "audit"), uses_panel="all"),
    Stage(
        "validate",
        "run the Great Expectations suites and the shortcut gate",
        ("ingest", "lint", "decide", "select"),
        (PROMPTS,),
        uses_params=True,
        uses_panel="all",
    ),
    Stage(
        "release",
        "write the release",
        ("ingest", "expand", "verify", "decide", "vote", "audit", "select", "validate"),
        (DECISIONS, PROMPTS, OWN_PROTOCOLS),
        uses_params=True,
        uses_panel="all",
        writes=(RELEASE, METRICS),
    ),
)
