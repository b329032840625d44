"""A run under faults, kills and Ctrl-C, beside a clean one: python benchmarks/resilience.py"""

import shutil
import signal
import tempfile

from benchrefresh import ingest
from benchrefresh.sources.record import REPLIES
from harness import BIN, MMLU, StandIn, measure, mmlu_project, snapshot

# isort: split
from faults import faulty, kill_repeatedly, stop_midway

ITEMS, CONCURRENCY, KILLS = 500, 16, 20


def main():
    with tempfile.TemporaryDirectory() as scratch, StandIn(latency=0.02, keep_calls=False) as server:

        def model(name):
            return server.model(name, concurrency=CONCURRENCY, timeout=3)

        def forget():
            server.counts.clear()
            for folder in ("replies", "work", "cache", "release"):
                shutil.rmtree(project.root / "data" / folder)
            (project.root / REPLIES).unlink()  # or the next run would refuse to buy them again

        def run():
            measured = measure(BIN / "benchrefresh", "run", cwd=project.root)
            return snapshot(project.release), f"{server.counts.total():,} calls, last run {measured.seconds:.0f} s"

        project = mmlu_project(scratch)
        project.set_source(ingest(MMLU)[:: 14042 // ITEMS][:ITEMS])
        writer = model("openai/writer") | {"shortcuts": "warn"}  # the stand-in's distractors give the key away
        project.params |= {"expand": writer, "verify": model("gemini/judge")}
        project.params["sources"] = ["data/source/items.jsonl"]
        project.panel["members"] = [model("openai/one"), model("gemini/two")]
        project.save()
        clean, figures = run()
        needed = server.counts.total()
        print(f"clean: {figures}", flush=True)

        forget()
        server.script = faulty(0.2)
        release, figures = run()
        print(f"20% faults: {figures}; same bytes: {release == clean}", flush=True)

        forget()
        server.script = lambda call: None
        lost = kill_repeatedly(project, server, KILLS, needed // KILLS, "run")
        release, figures = run()
        repeats = f"{server.counts.total() - needed} repeated, of at most {KILLS * 2 * CONCURRENCY} in flight"
        print(f"{KILLS} kills: {figures}; {lost} stored replies lost; {repeats}; same bytes: {release == clean}")

        forget()
        _, seconds, survivors = stop_midway(project, server, signal.SIGINT, 100, "run")
        print(f"Ctrl-C: ended in {seconds:.1f} s, leaving {len(survivors)} processes")


if __name__ == "__main__":
    main()
