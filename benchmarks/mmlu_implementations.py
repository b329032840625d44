"""Two local models under the three MMLU implementations, and `mmlu-harness` beside the real lm-eval, item by item.

    python benchmarks/mmlu_implementations.py PATH/TO/lm_eval FOLDER [ITEMS_IN_THE_SWEEP]

lm-eval runs its own `mmlu` task files on the CSV files as published; only the dataset's address is changed. FOLDER
keeps its output and our replies, so a second run is quick.
"""

import csv
import json
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

from harness import BIN, MMLU
from helpers import ProjectFolder, write_jsonl

SUBJECTS = ("astronomy", "marketing", "nutrition", "sociology", "high_school_geography")
ITEMS_PER_SUBJECT = 40
COMPARED, OTHER = "HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-base"
PROTOCOLS = ("mmlu-original", "mmlu-helm", "mmlu-harness-2023")


def copy_source(folder):
    for subject in SUBJECTS:
        for split, count in (("test", ITEMS_PER_SUBJECT), ("dev", None), ("val", None)):
            with (MMLU.parent / split / f"{subject}_{split}.csv").open(newline="", encoding="utf-8") as file:
                rows = list(csv.reader(file))[:count]
            records = [{"question": row[0], "choices": row[1:5], "answer": "ABCD".index(row[5])} for row in rows]
            write_jsonl(folder / f"{subject}_{split}.jsonl", records)


def lm_eval_answers(lm_eval, folder):
    if not (folder / "lm-eval").exists():
        find = "import lm_eval; print(lm_eval.__path__[0])"
        package = subprocess.check_output([lm_eval.with_name("python"), "-c", find], text=True).strip()
        (folder / "tasks").mkdir(exist_ok=True)
        for subject in SUBJECTS:
            files = {split: str(folder / "mmlu" / f"{subject}_{split}.jsonl") for split in ("test", "dev")}
            task = {"include": f"{package}/tasks/mmlu/default/mmlu_{subject}.yaml", "task": subject, "tag": "local"}
            task |= {"dataset_path": "json", "dataset_name": None, "dataset_kwargs": {"data_files": files}}
            (folder / "tasks" / f"{subject}.yaml").write_text(json.dumps(task))
        arguments = f"--model hf --model_args pretrained={COMPARED},dtype=float32 --device cpu --num_fewshot 5"
        arguments += f" --include_path tasks --tasks {','.join(SUBJECTS)} --log_samples --output_path lm-eval"
        subprocess.run([lm_eval, *arguments.split()], cwd=folder, check=True)
    answers, by_prompt = {}, {}
    for subject in SUBJECTS:
        (log,) = (folder / "lm-eval").rglob(f"samples_{subject}_*.jsonl")
        for sample in map(json.loads, log.read_text().splitlines()):
            logprobs = [float(reply[0]) for reply in sample["filtered_resps"]]
            answers[f"{subject}_test:{sample['doc_id']}"] = "ABCD"[logprobs.index(max(logprobs))]
            by_prompt[sample["arguments"]["gen_args_0"]["arg_0"]] = logprobs
    return answers, by_prompt


def compare_logprobs(folder, theirs):
    query = "SELECT requests.body, replies.body FROM requests JOIN replies USING (request) WHERE model LIKE ?"
    with closing(sqlite3.connect(folder / "project/data/replies/replies.sqlite")) as store:
        rows = [map(json.loads, row) for row in store.execute(query, [f"hf/{COMPARED}@%"])]
    ours = {request.get("context"): reply.get("logprobs") for request, reply in rows}
    shared = ours.keys() & theirs.keys()
    gap = max(abs(our - their) for prompt in shared for our, their in zip(ours[prompt], theirs[prompt], strict=True))
    print(f"{len(shared)} of {len(theirs)} prompts are identical; their log-probabilities differ by at most {gap:.1e}.")


def evaluate(folder, *arguments):
    command = [BIN / "benchrefresh", "evaluate", "data/release", *arguments]
    return subprocess.check_output(command, cwd=folder / "project", text=True)


def make_release(folder):
    if not (folder / "project").exists():
        project = ProjectFolder(folder / "project")
        project.params |= {"name": "mmlu-200", "sources": [{"path": str(folder / "mmlu"), "key_format": "index0"}]}
        members = [{"model": f"hf/{name}"} for name in (COMPARED, OTHER)]
        project.panel |= {"protocol": "mmlu-harness", "max_correct": 0, "members": members}
        project.save()
    subprocess.run([BIN / "benchrefresh", "run"], cwd=folder / "project", check=True)


def main(lm_eval, folder, sweep_items="200"):
    folder = Path(folder).resolve()
    copy_source(folder / "mmlu")
    theirs, their_logprobs = lm_eval_answers(Path(lm_eval).absolute(), folder)
    make_release(folder)
    results = json.loads(evaluate(folder, f"--model=hf/{COMPARED}", "--json"))
    ours = dict(zip(results["source_ids"], results["cells"][0]["answers"], strict=True))
    differing = [name for name, letter in ours.items() if theirs[name] != letter]
    print(f"mmlu-harness picks lm-eval's answer on {len(ours) - len(differing)} of {len(ours)} items.", *differing)
    compare_logprobs(folder, their_logprobs)
    print("Letters picked:", dict(sorted(Counter(ours.values()).items())), flush=True)
    protocols = [f"--protocol={name}" for name in ("mmlu-harness", *PROTOCOLS)]
    print(evaluate(folder, "--models=panels/v1.yaml", *protocols, f"--limit={sweep_items}", "--output=../sweep.html"))


if __name__ == "__main__":
    main(*sys.argv[1:])
