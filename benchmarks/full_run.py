"""Time and memory of `benchrefresh run` on all of MMLU: python benchmarks/full_run.py recorded|live

The first run stands beside later ones, and beside a bare start of Prefect, from the same machine and hour.
"""

import sys
import tempfile

from benchrefresh import status
from benchrefresh.common import telemetry
from harness import BIN, SHARED, StandIn, measure, mmlu_project, snapshot

BARE_FLOW = "from prefect import flow; flow(lambda: None, name='bare')()"


def main(kind):
    telemetry.switch_off()
    with tempfile.TemporaryDirectory() as scratch, StandIn(keep_calls=False) as server:
        project = mmlu_project(scratch)
        if kind == "recorded":
            members = [{"answers": str(SHARED / "mmlu_answers")}]
            project.panel |= {"sees": "original", "max_correct": 5, "members": members}
        else:
            project.params |= {"expand": server.model("openai/writer"), "verify": server.model("gemini/judge")}
            members = [server.model(f"{api}/member-{n}") for api in ("openai", "gemini") for n in range(4)]
            project.panel |= {"max_correct": 4, "members": members}
        project.save()
        env = {"PREFECT_HOME": f"{scratch}/prefect", "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "120"}
        first = measure(BIN / "benchrefresh", "run", cwd=project.root, env=env)
        print(f"first run, new Prefect home: {first}; calls {dict(server.counts)}")
        release, calls = snapshot(project.release), server.counts.total()
        again = measure(BIN / "benchrefresh", "run", cwd=project.root, env=env)
        print(f"nothing to do: {again}, {again.seconds / first.seconds:.1%} of the first run")
        print(f"release unchanged: {snapshot(project.release) == release}; {dict(status(project.root).counts)}")
        row = project.rows("full")[7000]
        changes = {
            "a new threshold": lambda: project.panel.update(max_correct=project.panel["max_correct"] - 1),
            "one decision": lambda: project.decide(
                row, "change_key", option=row["option_ids"][row["answer_index"] - 1]
            ),
        }
        for name, change in changes.items():
            change()
            project.save()
            later = measure(BIN / "benchrefresh", "run", cwd=project.root, env=env)
            print(f"{name}: {later}, {later.cpu_seconds / first.cpu_seconds:.1%} of the first run's CPU")
        print(f"{status(project.root).stored_replies:,} replies stored; {server.counts.total() - calls} new calls")
        bare = measure(sys.executable, "-c", BARE_FLOW, cwd=scratch, env=env | {"PREFECT_HOME": f"{scratch}/bare"})
        print(f"an empty Prefect flow, new home: {bare}; the first run took {first.seconds / bare.seconds:.1f}x that")
        print(f"--help: {measure(BIN / 'benchrefresh', '--help', cwd=scratch).cpu_seconds:.2f} CPU s")


if __name__ == "__main__":
    main(sys.argv[1])
