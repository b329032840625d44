"""Turns a saturated multiple-choice benchmark into its successor.

The names in `__all__` are the public API. Every submodule is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from benchrefresh.common.errors import BenchrefreshError as BenchrefreshError
from benchrefresh.common.errors import InputError as InputError

__version__ = "0.1.0"

# Loaded on first use, so that `benchrefresh --help` stays instant. No sub-package may share a name with these.
_PUBLIC = {
    "api.project": ("init", "plan", "run", "stage", "status", "explain", "reveal", "update_dvc"),
    "api.sources": ("ingest", "lint"),
    "api.panels": ("derive", "plan_derive", "diff", "analyse", "saturation"),
    "api.publishing": ("publish",),
    "api.evaluation": ("evaluate", "plan_evaluation", "score", "check_conformance"),
    "api.audit": ("audit",),
    "api.review": ("fix", "review_export", "review_import"),
    "api.argilla": ("review_push", "review_pull", "review_serve"),
    "release.tables": ("ItemRow",),
    "stages.runner.summary": ("Summary",),
}
_HOMES = {name: module for module, names in _PUBLIC.items() for name in names}

if TYPE_CHECKING:
    from benchrefresh.api.argilla import review_pull as review_pull
    from benchrefresh.api.argilla import review_push as review_push
    from benchrefresh.api.argilla import review_serve as review_serve
    from benchrefresh.api.audit import audit as audit
    from benchrefresh.api.evaluation import check_conformance as check_conformance
    from benchrefresh.api.evaluation import evaluate as evaluate
    from benchrefresh.api.evaluation import plan_evaluation as plan_evaluation
    from benchrefresh.api.evaluation import score as score
    from benchrefresh.api.panels import analyse as analyse
    from benchrefresh.api.panels import derive as derive
    from benchrefresh.api.panels import diff as diff
    from benchrefresh.api.panels import plan_derive as plan_derive
    from benchrefresh.api.panels import saturation as saturation
    from benchrefresh.api.project import explain as explain
    from benchrefresh.api.project import init as init
    from benchrefresh.api.project import plan as plan
    from benchrefresh.api.project import reveal as reveal
    from benchrefresh.api.project import run as run
    from benchrefresh.api.project import stage as stage
    from benchrefresh.api.project import status as status
    from benchrefresh.api.project import update_dvc as update_dvc
    from benchrefresh.api.publishing import publish as publish
    from benchrefresh.api.review import fix as fix
    from benchrefresh.api.review import review_export as review_export
    from benchrefresh.api.review import review_import as review_import
    from benchrefresh.api.sources import ingest as ingest
    from benchrefresh.api.sources import lint as lint
    from benchrefresh.release.tables import ItemRow as ItemRow
    from benchrefresh.stages.runner.summary import Summary as Summary
else:
    __all__ = ["BenchrefreshError", "InputError", *_HOMES]

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'benchrefresh' has no attribute {name!r}")
        return getattr(import_module(f"benchrefresh.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted([*__all__, "__version__"])
