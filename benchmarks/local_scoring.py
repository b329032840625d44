"""Five-shot MMLU scoring on SmolLM2-135M, beside lm-evaluation-harness's hf back end.

    python benchmarks/local_scoring.py PATH/TO/PYTHON_WITH_LM_EVAL [ITEMS_PER_SUBJECT]

Both score the same strings in float32. Loading the model is left out of both times.
"""

import json
import subprocess
import sys
import time

from benchrefresh import ingest
from benchrefresh.common import telemetry
from benchrefresh.models.calls import Score
from benchrefresh.models.local.model import answer
from benchrefresh.models.local.weights import Weights
from benchrefresh.models.store.replies import request_key
from harness import MMLU

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SUBJECTS = ("astronomy", "nutrition")
PEER = """
import json, sys, time
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM
model = HFLM(pretrained=sys.argv[1], dtype="float32", device="cpu")
results = []
for pairs in json.load(sys.stdin):
    started = time.monotonic()
    scores = model.loglikelihood([Instance("loglikelihood", {}, tuple(pair), 0) for pair in pairs], disable_tqdm=True)
    results.append([time.monotonic() - started, [score for score, _ in scores]])
print(json.dumps(results))
"""


def requests(count, answers_of):
    def posed(row):
        options = "".join(f"{letter}. {text}\n" for letter, text in zip("ABCD", row["options"], strict=True))
        return f"{row['question']}\n{options}Answer:"

    for subject in SUBJECTS:
        shots = ingest(MMLU.parent / "dev" / f"{subject}_dev.csv")
        prefix = f"The following are multiple choice questions (with answers) about {subject}.\n\n"
        prefix += "".join(f"{posed(row)}{answers_of(row)[row['answer_index']]}\n\n" for row in shots)
        for row in ingest(MMLU / f"{subject}_test.csv")[:count]:
            yield Score(prefix + posed(row), answers_of(row))


def main(peer_python, count="20"):
    telemetry.switch_off()
    kinds = {
        "letters": list(requests(int(count), lambda row: (" A", " B", " C", " D"))),
        "full answers": list(requests(int(count), lambda row: tuple(f" {text}" for text in row["options"]))),
    }
    pairs = [[(each.context, text) for each in scores for text in each.continuations] for scores in kinds.values()]
    peer = subprocess.run([peer_python, "-c", PEER, MODEL], input=json.dumps(pairs), text=True, stdout=subprocess.PIPE)
    weights = Weights(MODEL, None)
    for (kind, scores), (their_seconds, theirs) in zip(kinds.items(), json.loads(peer.stdout), strict=True):
        started = time.monotonic()
        replies = dict(answer(weights, {request_key("", each): each for each in scores}))
        seconds = time.monotonic() - started
        ours = [value for each in scores for value in replies[request_key("", each)]["logprobs"]]
        gap = max(abs(our - their) for our, their in zip(ours, theirs, strict=True))
        print(f"{kind}, {len(scores)} items: {seconds:.1f} s, lm-eval {their_seconds:.1f} s", end=", ")
        print(f"{their_seconds / seconds:.1f}x; largest difference {gap:.1e}")


if __name__ == "__main__":
    main(*sys.argv[1:])
