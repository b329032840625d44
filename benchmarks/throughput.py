"""Voting on MMLU against a 200 ms server at concurrency 64, beside lm-evaluation-harness.

    python benchmarks/throughput.py [PATH/TO/lm_eval]

Both send the same prompts, and both keep their replies. Every figure is for the whole process.
"""

import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import orjson

from benchrefresh.common.settings.loading import yaml_text
from harness import BIN, StandIn, measure, mmlu_project
from helpers import write_jsonl

LATENCY, CONCURRENCY = 0.2, 64
PEER_ENV = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "OPENAI_API_KEY": "none"}


def peer_task(project, folder):
    with closing(sqlite3.connect(project.root / "data/replies/replies.sqlite")) as store:
        prompts = [
            orjson.loads(body)["messages"][0]["content"] for (body,) in store.execute("SELECT body FROM requests")
        ]
    data = write_jsonl(folder / "prompts.jsonl", ({"prompt": prompt, "answer": "A"} for prompt in prompts))
    task = {
        "task": "prompts",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(data)}},
        "test_split": "test",
        "output_type": "generate_until",
        "doc_to_text": "prompt",
        "doc_to_target": "answer",
        "metric_list": [{"metric": "exact_match", "aggregation": "mean", "higher_is_better": True}],
    }
    (folder / "prompts.yaml").write_text(yaml_text(task))


def main(lm_eval=None):
    with tempfile.TemporaryDirectory() as scratch, StandIn(latency=LATENCY, keep_calls=False) as server:
        arrivals = []
        server.script = lambda call: arrivals.append(time.monotonic())

        def report(name, *command, cwd, env=None):
            arrivals.clear()
            measured = measure(*command, cwd=cwd, env=env)
            line = f"{name}: {measured}; {len(arrivals):,} requests"
            if arrivals:
                rate = len(arrivals) / (arrivals[-1] - arrivals[0] + LATENCY)
                line += f", {rate:.0f}/s ({rate * LATENCY / CONCURRENCY:.1%} of the ceiling)"
                line += f", {1000 * measured.cpu_seconds / len(arrivals):.2f} ms of CPU each"
            print(line, flush=True)
            return measured

        project = mmlu_project(scratch)
        member = server.model("openai/member", concurrency=CONCURRENCY)
        project.panel |= {"max_correct": 0, "members": [member]}
        project.save()
        for stage in ("ingest", "lint", "expand", "verify", "decide"):
            measure(BIN / "benchrefresh", "stage", stage, cwd=project.root)
        vote = (BIN / "benchrefresh", "stage", "vote")
        ours = [report(f"benchrefresh, {name}", *vote, cwd=project.root) for name in ("fresh", "stored")]
        if lm_eval is None:
            return

        folder = Path(scratch) / "peer"
        peer_task(project, folder)
        model = f"model=member,base_url={member['base_url']}/chat/completions,num_concurrent={CONCURRENCY}"
        peer = (lm_eval, "--model", "local-chat-completions", "--model_args", model, "--apply_chat_template")
        peer += ("--include_path", folder, "--tasks", "prompts", "--use_cache", folder / "cache")
        env = PEER_ENV | {"HF_DATASETS_CACHE": str(folder / "datasets")}
        theirs = [report(f"lm-eval, {name}", *peer, cwd=folder, env=env) for name in ("fresh", "stored")]
        for name, our, their in zip(("fresh", "stored"), ours, theirs, strict=True):
            print(
                f"{name}: {their.seconds / our.seconds:.2f}x the speed, {our.cpu_seconds / their.cpu_seconds:.2f}x CPU"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
