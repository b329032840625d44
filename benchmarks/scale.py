"""How a run with 8 live members grows from 14,042 items to ten times that: python benchmarks/scale.py"""

import tempfile

from benchrefresh import ingest, status
from harness import BIN, MMLU, StandIn, measure, mmlu_project


def run(copies):
    with tempfile.TemporaryDirectory() as scratch, StandIn(keep_calls=False) as server:
        project = mmlu_project(scratch)
        project.params["sources"] = [{"path": "data/source/items.jsonl"}]
        items = ingest(MMLU)
        project.set_source(
            {"question": f"{row['question']} ({copy})", "options": row["options"], "answer": row["answer"]}
            for copy in range(copies)
            for row in items
        )
        project.panel |= {"max_correct": 4, "members": [server.model(f"openai/member-{n}") for n in range(8)]}
        project.save()
        measured = measure(BIN / "benchrefresh", "run", cwd=project.root)
        records = status(project.root).counts["source_records"]
        print(f"{records:,} items, {server.counts.total():,} calls: {measured}", flush=True)
        return measured


if __name__ == "__main__":
    small, large = run(1), run(10)
    print(f"growth: {large.seconds / small.seconds:.1f}x in time, {large.cpu_seconds / small.cpu_seconds:.1f}x in CPU")
