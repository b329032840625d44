"""Two local models under the three MMLU implementations, and `mmlu-harness` beside the real lm-eval, item by item.

    python benchmarks/mmlu_implementations.py PATH/TO/lm_eval FOLDER

lm-eval runs its own `mmlu` task files on the CSV files as published; only the dataset's address is changed. FOLDER
keeps its output and our replies, so a second run is quick.
"""

import csv
import json
import subprocess
import sys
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
    answers = {}
    for subject in SUBJECTS:
        (log,) = (folder / "lm-eval").rglob(f"samples_{subject}_*.jsonl")
        for sample in map(json.loads, log.read_text().splitlines()):
            logprobs = [float(reply[0]) for reply in sample["filtered_resps"]]
            answers[f"{subject}_test:{sample['doc_id']}"] = "ABCD"[logprobs.index(max(logprobs))]
    return answers


def our_results(folder):
    models = [f"hf/{COMPARED}", f"hf/{OTHER}"]
    if not (folder / "project").exists():
        project = ProjectFolder(folder / "project")
        project.params |= {"name": "mmlu-200", "sources": [{"path": str(folder / "mmlu"), "key_format": "index0"}]}
        project.panel |= {"protocol": "mmlu-harness", "max_correct": 0, "members": [{"model": name} for name in models]}
        project.save()
    command = [BIN / "benchrefresh", "evaluate", "data/release", "-o", "../sweep.json", "-o", "../sweep.html"]
    command += [f"--model={name}" for name in models] + [f"--protocol={name}" for name in ("mmlu-harness", *PROTOCOLS)]
    for each in ([BIN / "benchrefresh", "run"], command):
        subprocess.run(each, cwd=folder / "project", check=True)
    return json.loads((folder / "sweep.json").read_text())


def main(lm_eval, folder):
    folder = Path(folder).resolve()
    copy_source(folder / "mmlu")
    theirs, results = lm_eval_answers(Path(lm_eval).absolute(), folder), our_results(folder)
    (cell,) = (
        each for each in results["cells"] if (each["model"], each["protocol"]) == (f"hf/{COMPARED}", "mmlu-harness")
    )
    ours = dict(zip(results["source_ids"], cell["answers"], strict=True))
    differing = [name for name, letter in ours.items() if theirs[name] != letter]
    print(f"mmlu-harness picks lm-eval's answer on {len(ours) - len(differing)} of {len(ours)} items.", *differing)
    print("Letters picked:", {letter: cell["answers"].count(letter) for letter in "ABCD"})


if __name__ == "__main__":
    main(*sys.argv[1:])
