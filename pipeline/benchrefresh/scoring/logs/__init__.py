"""The per-sample logs of other harnesses, told apart by their structure."""

from dataclasses import replace

from benchrefresh.scoring.logs.evaluate_results import read_results
from benchrefresh.scoring.logs.helm import read_helm
from benchrefresh.scoring.logs.inspect_ai import read_inspect
from benchrefresh.scoring.logs.lm_eval import read_lm_eval
from benchrefresh.scoring.logs.prompted import read_evalscope, read_opencompass
from benchrefresh.scoring.logs.samples import Log, in_known_shape
from benchrefresh.sources.formats.files import DataFile
from benchrefresh.sources.formats.records import RawTable

# Each returns None unless the file is of its format.
FORMATS = (read_results, read_inspect, read_helm, read_lm_eval, read_opencompass, read_evalscope)


def read_log(file: DataFile) -> Log | None:
    """None unless the file is a harness's log."""
    if file.path.suffix.lower() not in (".json", ".jsonl", ".eval"):
        return None
    with in_known_shape(file.name):
        log = next(filter(None, (read(file) for read in FORMATS)), None)
    for task, table in log.tables.items() if log and len(log.tables) > 1 else ():
        table.name = f"{file.name} ({task})"
    return log


def as_tables(file: DataFile) -> list[RawTable] | None:
    """The items that a log asked, so that it can stand in for its benchmark. None unless the file is a log."""
    if (log := read_log(file)) is None:
        return None
    return [replace(table, notes=[] if place else log.notes) for place, table in enumerate(log.tables.values())]
