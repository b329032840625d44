"""The calls that `stop_early` would have saved on MMLU, replayed from ten models' recorded answers.

python benchmarks/stop_early.py
"""

from benchrefresh.common.settings.panel import Panel
from benchrefresh.panel.live import UndecidedItems
from benchrefresh.scoring.answers.recorded import read_answers
from benchrefresh.sources.benchmark import read_alone
from harness import MMLU, SHARED


def main():
    items = read_alone(MMLU, {}).items
    recorded = read_answers(SHARED / "mmlu_answers")
    votes = {
        (vote.member, vote.source_id): vote for vote in recorded.votes(items, {each.source_id: each for each in items})
    }
    for threshold in (0, 2, 5):
        verdicts = UndecidedItems(items, Panel(max_correct=threshold, members=[{"answers": "."}]), len(recorded.models))
        calls = 0
        for member in recorded.models:
            asked, _ = verdicts.next_wave(1)
            calls += len(asked)
            verdicts.count(votes[member, item.source_id] for item in asked)
        print(f"max_correct {threshold}: {calls:,} of {len(votes):,} calls, {1 - calls / len(votes):.0%} saved")


if __name__ == "__main__":
    main()
