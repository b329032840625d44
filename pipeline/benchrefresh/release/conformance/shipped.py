"""The files that carry a release's measurement with it. None depends on which items are hard."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.resources import files
from typing import Any

import orjson

from benchrefresh.common.files import json_bytes
from benchrefresh.common.items import Item
from benchrefresh.common.settings.loading import yaml_text
from benchrefresh.release.conformance.kit import KIT, item_record, kit_record, make_cases
from benchrefresh.release.rendering import render
from benchrefresh.scoring.protocols.definitions import OPEN, PROTOCOLS
from benchrefresh.scoring.protocols.documents import KIT_ITEMS, MEASUREMENT, PARTS
from benchrefresh.scoring.protocols.measurement import Measurement
from benchrefresh.scoring.protocols.measuring import HeldOut
from benchrefresh.scoring.protocols.protocol import Protocol

STANDALONE_MODULES = {
    "benchrefresh.scoring.protocols": (
        "__init__",
        "documents",
        "open_answers",
        "prompting",
        "protocol",
        "reader",
        "reply_forms",
    ),
    "benchrefresh.sources.options": ("equivalence", "formulas", "quantities"),
}


def shipped_files(
    name: str,
    items: Sequence[Item],
    held_out: HeldOut,
    panel_protocols: Mapping[str, Protocol],
    validation: Sequence[Item] = (),
) -> dict[str, bytes]:
    """The first of `panel_protocols` is the release's standard one. `validation` has its worked examples."""
    held_out = replace(held_out, worked=[item for item in validation if item.cot_content])
    measurement = Measurement(next(iter(panel_protocols)), {**panel_protocols, **PROTOCOLS, OPEN.name: OPEN}, held_out)
    single_calls = [
        protocol for protocol in measurement.protocols.values() if protocol.samples == 1 and protocol is not OPEN
    ]
    has_pictures = any(item.pictures for item in items)
    cases = make_cases(items)
    kit = kit_record(cases, single_calls, held_out.pool)
    shots = {
        protocol: sorted({len(each.shots) for each in outcome["items"].values()} or {0})
        for protocol, outcome in kit["expected"].items()
    }
    prefix = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_") or "release"
    shipped = {
        MEASUREMENT: measurement.to_bytes(),
        KIT: json_bytes(kit),
        KIT_ITEMS: b"".join(orjson.dumps(item_record(case.item)) + b"\n" for case in cases),
        "tasks/README.md": _guide(measurement, shots, prefix),
        "tasks/inspect_tasks.py": _template("inspect_tasks.py").encode(),
        "tasks/lm-eval/hooks.py": _template("lm_eval_hooks.py").encode(),
    }
    if not has_pictures:  # the Hub's tasks cannot send a list of them
        shipped["eval.yaml"] = _hub_benchmark(name, prefix)
    for package, modules in STANDALONE_MODULES.items():
        for module in modules:
            code = (files(package) / f"{module}.py").read_text(encoding="utf-8")
            code = code.replace("from benchrefresh.sources.options.", "from .")
            shipped[f"tasks/benchrefresh_protocols/{module}.py"] = code.encode()
    for protocol in filter(_suits_lm_eval, single_calls):
        for part in PARTS:
            task = f"{prefix}_{protocol.name}_{part}"
            shipped[f"tasks/lm-eval/{task}.yaml"] = _lm_eval_task(task, protocol, part, shots[protocol.name][-1])
    return shipped


def _template(name: str) -> str:
    return (files("benchrefresh.release.conformance") / "templates" / f"{name}.txt").read_text(encoding="utf-8")


def _hub_benchmark(name: str, prefix: str) -> bytes:
    """What registers a dataset as a benchmark on the Hugging Face Hub. It can name only Inspect's own solvers."""
    tasks = [
        {
            "id": f"{prefix}_{part}",
            "config": part,
            "split": "test",
            "field_spec": {"input": "question", "target": "answer", "choices": "options"},
            "solvers": [{"name": "multiple_choice", "args": {"cot": True}}],
            "scorers": [{"name": "choice"}],
        }
        for part in ("full", "hard", "core")
    ]
    description = (
        "A multiple-choice benchmark derived with benchrefresh, and its hard and core subsets. These tasks use "
        "Inspect's own zero-shot chain-of-thought prompt, so their scores are not comparable with those of the "
        "protocols in tasks/."
    )
    return yaml_text(
        {"name": name, "description": description, "evaluation_framework": "inspect-ai", "tasks": tasks}
    ).encode()


def _suits_lm_eval(protocol: Protocol) -> bool:
    """Its tasks hand over one prompt, which cannot hold shots in the assistant's turn."""
    return protocol.samples == 1 and protocol.reader != "open" and (protocol.layout == "text" or not protocol.shots)


def _lm_eval_task(task: str, protocol: Protocol, part: str, shots: int) -> bytes:
    hooks = {"custom_dataset": "load", "doc_to_text": "prompt"}
    settings: dict[str, Any] = {
        "task": task,
        "task_alias": f"{task} (prompts hold {shots} shots)" if shots else task,
        "dataset_kwargs": {"part": part, "protocol": protocol.name},
        "test_split": "test",
        "num_fewshot": 0,  # the prompt holds them
        "metadata": {"version": protocol.version, "protocol_hash": protocol.hash, "num_fewshot": shots},
    }
    if protocol.method == "likelihood":
        hooks["doc_to_choice"] = "choices"
        delimiter = protocol.continuation.removesuffix(protocol.continuation.lstrip())
        settings |= {"output_type": "multiple_choice", "doc_to_target": "answer_index", "target_delimiter": delimiter}
        metrics = {"acc_norm" if protocol.reader == "likeliest-per-character" else "acc": True}
    else:
        hooks["process_results"] = "grade"
        decoding: dict[str, Any] = {
            "until": protocol.stop,
            "max_gen_toks": protocol.max_tokens,
            "do_sample": bool(protocol.temperature),
        }
        if protocol.temperature is not None:
            decoding["temperature"] = protocol.temperature
        settings |= {"output_type": "generate_until", "doc_to_target": "answer", "generation_kwargs": decoding}
        metrics = {"exact_match": True, "unanswered": False}
    settings["metric_list"] = [
        {"metric": name, "aggregation": "mean", "higher_is_better": better} for name, better in metrics.items()
    ]
    lines = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in settings.items()]
    lines += [f"{key}: !function hooks.{hook}" for key, hook in hooks.items()]
    if protocol.method == "generate":
        lines += [
            "filter_list:",
            f"  - name: {protocol.reader}",
            "    filter:",
            "      - {function: custom, filter_fn: !function hooks.read }",
            "      - {function: take_first}",
        ]
    return "".join(f"{line}\n" for line in lines).encode()


def _guide(measurement: Measurement, shots: Mapping[str, list[int]], prefix: str) -> bytes:
    def row(protocol: Protocol) -> tuple[str, ...]:
        asks = "a chat reply" if protocol.layout == "turns" else "a continuation"
        asks += f", {protocol.samples} times" * (protocol.samples > 1)
        used = shots.get(protocol.name) or [protocol.shots]
        return (
            f"`{protocol.name}` v{protocol.version}",
            f"`{protocol.hash}`",
            "likelihoods" if protocol.method == "likelihood" else asks,
            " to ".join(map(str, dict.fromkeys((used[0], used[-1])))),
            "yes" if _suits_lm_eval(protocol) else "no",
            "yes" if protocol.method == "generate" and protocol.samples == 1 else "no",
        )

    rows = list(map(row, measurement.protocols.values()))
    return render("README.md", __package__, standard=measurement.standard, rows=rows, prefix=prefix)
