"""A benchmark's life, played at random: nothing private leaks, nothing published drifts, and nothing changes hands."""

import random
import re
from dataclasses import dataclass

import pytest

import benchrefresh
from helpers import readable_text, succeed, varied_records


@dataclass
class Truth:
    """What the test knows of one item. Its question's third word names it through every edit."""

    row: dict
    key: str
    letter_is_right: bool | None = None  # of its recorded answer
    is_private: bool | None = None
    question_id: int | None = None
    published: tuple | None = None
    is_dropped: bool = False
    is_decided: bool = False

    @property
    def name(self):
        return name_in(self.row["question"])


def name_in(question):
    return re.search(r"the\s(\w+)\sof", question)[1]


class Life:
    def __init__(self, project, server, seed):
        self.project, self.server, self.draw, self.versions, self.made = project, server, random.Random(seed), 0, 0
        self.items, self.ever = [], []
        for _ in range(5):
            self.add()
        lines = ""
        for row, each in enumerate(self.items):
            each.letter_is_right = self.draw.random() < 0.5
            lines += f"items:{row},{'A' if each.letter_is_right else 'B'}\n"
        (project.root / "data/answers/old.csv").write_text("id,recorded\n" + lines)
        project.params["holdout"] = "40%"
        project.params["expand"]["options"] = 6
        project.panel["sees"] = "original"
        project.panel["members"].append({"answers": "data/answers/old.csv"})
        succeed("git", "init", cwd=project.root)
        self.run()

    def add(self):
        for row in varied_records(2, start=self.made):
            self.items.insert(self.draw.randint(0, len(self.items)), item := Truth(row, row["choices"][0]))
            self.ever.append(item)
        self.made += 2

    def delete(self):
        self.items.pop(self.draw.randrange(len(self.items)))

    def reorder(self):
        self.draw.shuffle(self.items)

    def edit(self):
        item = self.draw.choice([each for each in self.items if not each.is_decided] or self.items)
        if not item.is_decided:
            item.row["question"] = self.draw.choice(["Now, ", "And "]) + item.row["question"]
            item.published = item.letter_is_right = None

    def retype(self):
        row = self.draw.choice(self.items).row
        row["question"] = row["question"].replace(" or", "\u00a0or")

    def swap_options(self):
        choices = self.draw.choice(self.items).row["choices"]
        choices[1:] = self.draw.sample(choices[1:], 3)

    def review(self):
        item = self.draw.choice([each for each in self.items if each.question_id and not each.is_dropped])
        if self.draw.random() < 0.3:
            item.is_dropped = True
            benchrefresh.fix(item.question_id, self.project.root, reviewer="tester", drop=True)
        else:
            item.key, item.published = self.draw.choice(item.row["choices"]), None
            benchrefresh.fix(item.question_id, self.project.root, reviewer="tester", key=item.key)
        item.is_decided = True

    def change_writer(self):
        self.project.params["expand"]["model"] = f"openai/writer-{self.draw.randrange(100)}"
        self.project.params["seed"] = self.draw.randrange(100)

    def forget_holdout(self):
        self.project.params["holdout"] = None if self.project.params["holdout"] else "40%"

    def publish(self):
        self.versions += 1
        self.project.publish(f"v{self.versions}")
        rows = self.released()
        for item in self.items:
            item.is_private = bool(item.is_private)
            item.published = (rows[item.name]["options"], rows[item.name]["answer"]) if item.name in rows else None

    def released(self):
        return {name_in(row["question"]): row for row in (*self.project.rows("full"), *self.project.private())}

    def run(self):
        self.project.set_source(item.row for item in self.items)
        self.project.run()
        self.check()

    def check(self):
        project, rows = self.project, self.released()
        private = {name_in(row["question"]) for row in project.private()}
        votes = {vote["question_id"]: vote for vote in project.rows("votes") if vote["member"] == "recorded"}
        assert rows.keys() == {item.name for item in self.items if not item.is_dropped}
        for item in (each for each in self.items if not each.is_dropped):
            row = rows[item.name]
            item.question_id = item.question_id or row["question_id"]
            if item.is_private is None and any(each.is_private for each in self.ever) | bool(private):
                item.is_private = item.name in private
            assert (row["question_id"], item.name in private) == (item.question_id, bool(item.is_private))
            assert row["options"][row["answer_index"]] == item.key
            assert item.published in (None, (row["options"], row["answer"]))
            assert (row["review_status"] in ("accepted", "corrected")) <= item.is_decided
            if (vote := votes.get(item.question_id)) and not item.is_decided:
                assert vote["correct"] == item.letter_is_right
        succeed("git", "add", "-A", cwd=project.root)
        tracked = [project.root / name for name in succeed("git", "ls-files", cwd=project.root).splitlines()]
        text = "".join(readable_text(path) for path in (*tracked, *project.release.rglob("*")) if path.is_file())
        assert [
            item.name for item in self.ever if item.is_private and (item.name in text or item.key[6:] in text)
        ] == []


@pytest.mark.parametrize("seed", range(3))
def test_a_benchmarks_life(full_project, server, seed):
    life = Life(full_project, server, seed)
    changes = [
        life.add,
        life.delete,
        life.reorder,
        life.edit,
        life.retype,
        life.swap_options,
        life.change_writer,
        life.forget_holdout,
    ]
    for _ in range(6):
        if life.draw.random() < 0.5:
            life.publish()
        for _ in range(life.draw.randrange(2)):
            life.review()
        for change in life.draw.sample(changes, 3):
            change()
        life.run()
