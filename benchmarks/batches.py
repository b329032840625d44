"""All of MMLU through a batch API that holds 1.5 million enqueued tokens, for models that refuse `temperature`.

    python benchmarks/batches.py [writer]

One member votes with five shots. `writer` adds a round of the writer before that.
"""

import json
import sys
import tempfile
from collections import Counter

from benchrefresh.common.errors import Waiting
from harness import MMLU, mmlu_project
from standin import openai_error
from standin_batches import BatchStandIn

QUEUE_LIMIT = 1_500_000


def main():
    with tempfile.TemporaryDirectory() as scratch, BatchStandIn() as server:
        bought = Counter()

        def script(call):
            if "temperature" in call.body:
                return openai_error(400, "`temperature` is deprecated for this model.")
            bought[hash(json.dumps(call.body))] += 1
            return None

        server.script, server.queue_limit, server.keep_calls = script, QUEUE_LIMIT, False
        project = mmlu_project(scratch)
        project.params["sources"] = [{"path": str(MMLU.parent)}]
        if "writer" in sys.argv:
            project.params["expand"] = server.model("openai/writer", batch=True, attempts=1)
        project.panel |= {"max_correct": 0, "members": [server.model("openai/member", batch=True, shots=5)]}
        for runs in range(1, 100):
            try:
                summary = project.run()
                break
            except Waiting as waiting:
                server.answer()
                so_far = f"{bought.total():,} bought, {bought.total() - len(bought)} twice"
                print(f"run {runs}: {str(waiting).splitlines()[0]} {so_far}", flush=True)
        failed = sum(batch.state != "completed" for batch in server.batches)
        largest = max(batch.tokens for batch in server.batches)
        print(f"{len(project.rows('full')):,} items after {runs} runs and {len(server.batches)} batches")
        print(f"{failed} batches failed; the largest held {largest:,} of {QUEUE_LIMIT:,} tokens")
        print(f"{bought.total():,} replies bought and {summary.stored_replies:,} stored")
        print(f"{bought.total() - len(bought)} bought twice; {server.counts.total() - bought.total()} calls refused")


if __name__ == "__main__":
    main()
