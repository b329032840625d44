"""What a stage declares. The flow, dvc.yaml, the plan, the status and the manifest all follow from it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

from benchrefresh.common.settings.params import Params
from benchrefresh.panel.project import Project

R = TypeVar("R")


@dataclass(frozen=True, eq=False)
class Input:
    """Something outside the work folder that a stage can read."""

    name: str
    state: Callable[[Project], object]  # changes whenever the input does
    paths: Callable[[Project], Iterable[str]] = lambda _: ()  # the files and folders that hold it
    in_manifest: bool = True  # if so, its state holds no path or address
    key: Callable[[Project], object] | None = None  # where more than its state must make a stage run again
    grows: bool = False  # the stages that read it add to it


def always(_: Params) -> bool:
    return True


@dataclass(frozen=True, eq=False)
class Stage(Generic[R]):
    name: str
    summary: str
    perform: Callable[[Any], R]  # takes a `Context`
    result: type[R]  # a dataclass of lists
    after: tuple["Stage[Any]", ...] = ()  # the stages whose results it reads
    reads: tuple[Input, ...] = ()
    params: tuple[str, ...] = ()  # the keys of params.yaml that it reads
    writes: tuple[str, ...] = ()  # besides its work folder
    used: Callable[[Params], bool] = always  # if not, its result is empty
    hands_on: Literal["all", "changed"] | None = None  # which of the current items its result has as `items`
    in_pilot: bool = True  # False where its cost does not go by the number of items
    guess: Callable[[Any], R] | None = None  # the result that a plan goes on with while replies are missing


def up_to(*stages: Stage[Any]) -> tuple[Stage[Any], ...]:
    """These stages and all that they follow, in an order in which they can run."""
    ordered: dict[Stage[Any], None] = {}

    def add(stage: Stage[Any]) -> None:
        if stage not in ordered:
            for earlier in stage.after:
                add(earlier)
            ordered[stage] = None

    for stage in stages:
        add(stage)
    return tuple(ordered)
