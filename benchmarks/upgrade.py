"""Opens a project that a release made from all of MMLU: python benchmarks/upgrade.py [COMMIT] [FOLDER]

The release, taken from git, runs the project through writer, judge and panel. Today's code then runs it, and this
counts its calls and the items, votes and fates that differ. A FOLDER keeps the release's project for the next time.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow.parquet as pq

from harness import BIN, MMLU, StandIn, measure

MAKE = """
import sys
from pathlib import Path
from helpers import ProjectFolder
from standin import StandIn

with StandIn(keep_calls=False) as server:
    project = ProjectFolder(Path(sys.argv[1]))
    project.params |= {
        "sources": [{"path": sys.argv[2]}],
        "expand": server.model("openai/writer", shortcuts="warn"),  # which the earlier gate needs
        "verify": server.model("gemini/judge"),
    }
    members = [server.model(f"{api}/member-{n}") for api in ("openai", "gemini") for n in range(4)]
    project.panel |= {"max_correct": 1, "members": members}
    project.run()
    for row in project.rows("full")[::700]:
        project.decide(row, "change_key", option=row["option_ids"][row["answer_index"] - 1])
    print(project.run().stored_replies, "stored replies")
"""


def make(commit, folder):
    with tempfile.TemporaryDirectory() as code:
        subprocess.run(["git", "archive", "-o", f"{code}/code.tar", commit], cwd=Path(__file__).parents[1], check=True)
        shutil.unpack_archive(f"{code}/code.tar", code, filter="data")
        env = {"PYTHONPATH": f"{code}/pipeline:{code}/tests:{code}/tests/support"}
        print(f"made by {commit}: {measure(sys.executable, '-c', MAKE, folder, MMLU.resolve(), cwd=code, env=env)}")


def main(commit="6c1f243", kept=None):
    with tempfile.TemporaryDirectory() as scratch:
        old, new = Path(kept or f"{scratch}/old"), Path(scratch) / "new"
        if not old.exists():
            make(commit, old)
        shutil.copytree(old, new)
        with StandIn() as server:
            for path in (new / "params.yaml", new / "panels" / "v1.yaml"):
                # The server is another, so `endpoint_id` says that it has the same models.
                moved = rf"\1base_url: http://127.0.0.1:{server.port}\3\n\1endpoint_id: \2\3"
                path.write_text(re.sub(r"( +)base_url: (http://127.0.0.1:\d+)(\S*)", moved, path.read_text()))
            print(f"opened: {measure(BIN / 'benchrefresh', 'run', cwd=new)}; calls {dict(server.counts)}")
        for name in ("full", "votes", "ledger"):
            before = pq.read_table(old / "data" / "release" / f"{name}.parquet")
            after = pq.read_table(new / "data" / "release" / f"{name}.parquet", columns=before.column_names)
            print(f"{name}: {len(before):,} rows before, {len(after):,} after")
            key = "member" if name == "votes" else "source_id"
            then, now = ({(row["source_id"], row[key]): row for row in each.to_pylist()} for each in (before, after))
            for column in before.column_names:
                if changed := sorted({at[0] for at, row in then.items() if row[column] != now.get(at, {}).get(column)}):
                    print(f"  {column} differs in {len(changed):,} items: {', '.join(changed[:12])}")


if __name__ == "__main__":
    main(*sys.argv[1:])
