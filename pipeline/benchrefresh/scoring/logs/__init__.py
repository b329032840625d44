"""The per-sample logs of other harnesses, told apart by their structure."""

from collections import defaultdict

from benchrefresh.scoring.logs.evaluate_results import read_results
from benchrefresh.scoring.logs.helm import read_helm
from benchrefresh.scoring.logs.inspect_ai import read_inspect
from benchrefresh.scoring.logs.lm_eval import read_lm_eval
from benchrefresh.scoring.logs.prompted import read_evalscope, read_opencompass
from benchrefresh.scoring.logs.samples import Log, Sample, in_known_shape
from benchrefresh.sources.formats.files import DataFile
from benchrefresh.sources.formats.records import DEFAULT_SPLIT, RawRecord, RawTable

# Each returns None unless the file is of its format.
FORMATS = (read_results, read_inspect, read_helm, read_lm_eval, read_opencompass, read_evalscope)


def read_log(file: DataFile) -> Log | None:
    """None unless the file is a harness's log."""
    if file.path.suffix.lower() not in (".json", ".jsonl", ".eval"):
        return None
    with in_known_shape(file.name):
        return next(filter(None, (read(file) for read in FORMATS)), None)


def log_tables(log: Log, file: DataFile) -> list[RawTable]:
    """One for each task."""
    by_task: dict[str, list[Sample]] = defaultdict(list)
    for sample in log.samples:
        by_task[sample.task].append(sample)
    return [
        RawTable(
            file.name if len(by_task) == 1 else f"{file.name} ({task})",
            task or file.path.stem,
            [RawRecord(number, sample.where, sample.item) for number, sample in enumerate(samples)],
            DEFAULT_SPLIT,
            [] if place else log.notes,
        )
        for place, (task, samples) in enumerate(by_task.items())
    ]


def as_tables(file: DataFile) -> list[RawTable] | None:
    """The items that a log asked, so that it can stand in for its benchmark. None unless the file is a log."""
    log = read_log(file)
    return None if log is None else log_tables(log, file)
