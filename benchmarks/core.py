"""What the core subset is worth, with default settings and no review: python benchmarks/core.py [NAME...]

The names are mmlu, mmlu-pro and stemez. Blind scores come from two guessers that had no part in the thinning.
"""

import re
import sys
import tempfile
import zlib
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from scipy import stats
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

from harness import SHARED, StandIn, mmlu_project
from helpers import read_csv, write_jsonl
from standin import distractors

PRO = SHARED / "mmlu_pro"
NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
SETS = ("full", "hard", "core")


def features(options):
    """Its own, and not the product's: length, words and letters in common, and the size and digits of a number."""
    words, letters = (
        [set(each.lower().split()) for each in options],
        [set(pairwise(each)) for each in options],
    )
    found = [NUMBER.search(each.replace(",", "")) for each in options]
    values = np.arcsinh([float(each[0][:30]) if each else 0 for each in found])
    measures = np.array(
        [
            [len(each) for each in options],
            *(
                [sum(len(one & other) / (len(one | other) or 1) for other in sets) for one in sets]
                for sets in (words, letters)
            ),
            values,
            np.abs(values - np.median(values)),
            [len(each[0].replace(".", "").strip("0")) if each else 0 for each in found],
        ]
    )
    ranks = stats.rankdata(measures, axis=1) / (len(options) + 1)
    spread = (measures - measures.mean(1, keepdims=True)) / (measures.std(1, keepdims=True) + 1e-9)
    return np.column_stack([*ranks, *spread, np.arange(len(options)), np.full(len(options), len(options))])


def blind_hits(rows, model):
    """For each item, whether a model that learnt from the other folds picks its key."""
    parts = [features(row["options"]) for row in rows]
    owner = np.repeat(np.arange(len(rows)), [len(each) for each in parts])
    is_key = np.concatenate([np.arange(len(row["options"])) == row["answer_index"] for row in rows])
    folds = np.array([zlib.adler32(row["question"].encode()) % 5 for row in rows])[owner]
    table, scores = np.concatenate(parts), np.zeros(len(owner))
    for fold in range(5):
        scores[folds == fold] = model.fit(table[folds != fold], is_key[folds != fold]).predict_proba(
            table[folds == fold]
        )[:, 1]
    scores += np.random.default_rng(0).random(len(scores)) * 1e-9
    best = np.maximum.reduceat(scores, np.flatnonzero(np.diff(owner, prepend=-1)))
    return scores[is_key] == best


def show(release, faulty=None, sets=SETS):
    """`faulty` has people's labels, by source_id."""
    sets = {name: pq.read_table(release / f"{name}.parquet").to_pylist() for name in sets}
    stated = {row["Set"].lower(): row.get("Blind score (%)") for row in read_csv(release / "tables/sets.csv")}
    trees = HistGradientBoostingClassifier(early_stopping=False, random_state=0)
    widest, learnt_on = next(iter(sets.items()))
    on_full = dict(zip((row["source_id"] for row in learnt_on), blind_hits(learnt_on, trees), strict=True))
    forest = RandomForestClassifier(60, min_samples_leaf=30, max_samples=0.3, random_state=0)
    for name, rows in sets.items():
        labels = [faulty[row["source_id"]] for row in rows if row["source_id"] in (faulty or {})]
        print(
            f"  {name}: {len(rows):,} items, chance {np.mean([1 / len(row['options']) for row in rows]):.1%}; "
            f"trees that learnt on {widest} {np.mean([on_full[row['source_id']] for row in rows]):.1%}, "
            f"a forest that learnt on the set {blind_hits(rows, forest).mean():.1%}, the card {stated[name]}%"
            + (f"; faulty {np.mean(labels):.1%} of {len(labels):,} labelled" if labels else ""),
            flush=True,
        )
    left_out = Counter(row["core_exclusion"] for row in sets["hard"] if not row["core"])
    print(f"  core keeps {len(sets['core']) / len(sets['hard']):.1%} of hard, and leaves out {dict(left_out)}")


def mmlu(project):
    project.panel |= {"max_correct": 5, "members": [{"answers": str(SHARED / "mmlu_answers")}]}
    project.run()
    show(
        project.release,
        {row["source_id"]: row["error_type"] != "ok" for row in read_csv(SHARED / "mmlu_redux_labels.csv")},
    )


def two_panels():
    """The sixteen strongest of MMLU-Pro's models, dealt out in turn."""
    keys = {str(row["question_id"]): row["answer"] for row in pq.read_table(PRO / "items.parquet").to_pylist()}
    answers = read_csv(PRO / "answers.csv")
    names = sorted(
        answers[0].keys() - {"question_id"},
        key=lambda name: -sum(row[name] == keys[row["question_id"]] for row in answers),
    )
    return names[0:16:2], names[1:16:2]


def mmlu_pro(project):
    members, observers = ([{"answers": str(PRO / "answers.csv"), "models": each}] for each in two_panels())
    project.params["sources"] = [{"path": str(PRO / "items.parquet")}]
    project.panel |= {"max_correct": 4, "members": members, "observers": observers}
    project.run()
    lineage = [row for row in read_csv(PRO / "lineage.csv") if row["error_type"] and row["same_key"] == "True"]
    show(project.release, {row["question_id"]: row["error_type"] != "ok" for row in lineage})
    scores = {
        name: [float(row[f"{name.title()} (%)"]) for row in read_csv(project.release / "tables/observers.csv")]
        for name in SETS
    }
    for name, each in scores.items():
        tau = stats.kendalltau(each, scores["full"]).statistic
        print(f"  observers on {name}: mean {np.mean(each):.1f}%, tau {tau:.2f}")


def stemez(project):
    """As open answers. A stand-in writer replays their real distractors, and the members' letters become texts."""
    rows = [row for row in pq.read_table(PRO / "items.parquet").to_pylist() if row["src"].startswith("stemez")]
    # A long key, or one of several lines, would be read as a worked solution.
    rows = [row for row in rows if re.fullmatch(r".{1,80}", row["options"][row["answer_index"]])][:3000]
    letters, (members, _) = {row["question_id"]: row for row in read_csv(PRO / "answers.csv")}, two_panels()
    wrong, source, answers = {}, [], []
    for row in rows:
        texts = dict(zip("ABCDEFGHIJ", (each.strip() for each in row["options"]), strict=False))
        wrong[" ".join(row["question"].split())] = [text for letter, text in texts.items() if letter != row["answer"]]
        source.append({"id": f"s{row['question_id']}", "question": row["question"], "answer": texts[row["answer"]]})
        given = letters[str(row["question_id"])]
        answers.append({"id": source[-1]["id"], **{name: texts.get(given[name], "") for name in members}})
    project.set_source(source)
    project.params["sources"] = ["data/source/items.jsonl"]
    write_jsonl(project.root / "data/answers/open.jsonl", answers)
    project.panel |= {"sees": "original", "max_correct": 4, "members": [{"answers": "data/answers/open.jsonl"}]}
    with StandIn(keep_calls=False) as server:
        server.script = lambda call: distractors(wrong.get(" ".join(call.data["question"].split()), []))
        project.params["expand"] = server.model("openai/writer")
        project.run()
    show(project.release)


if __name__ == "__main__":
    for name in sys.argv[1:] or ("mmlu", "mmlu-pro", "stemez"):
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            {"mmlu": mmlu, "mmlu-pro": mmlu_pro, "stemez": stemez}[name](mmlu_project(Path(scratch)))
