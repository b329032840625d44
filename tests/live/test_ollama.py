"""A whole run against a real Ollama server, as writer, judge and member. `make test-live` installs it."""

import os
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from benchrefresh.common.settings.model import ModelSettings
from benchrefresh.models.calls import Generate, Message
from benchrefresh.models.client import Client
from helpers import ProjectFolder, unused_port
from services import service

pytestmark = pytest.mark.live

MODELFILE = '''FROM {folder}
TEMPLATE """{{{{ range .Messages }}}}<|im_start|>{{{{ .Role }}}}
{{{{ .Content }}}}<|im_end|>
{{{{ end }}}}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
PARAMETER num_thread 1
PARAMETER seed 1
'''
SOURCE = [
    {"id": "capital", "question": "What is the capital of France?", "choices": ["Lyon", "Paris"], "answer": "B"},
    {"id": "planet", "question": "Which planet is the largest?", "choices": ["Jupiter", "Mars"], "answer": "A"},
]


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    """The settings of SmolLM2-135M-Instruct, which Ollama converts itself."""
    from huggingface_hub import snapshot_download

    program = Path(os.environ["BENCHREFRESH_OLLAMA"])
    home, address = tmp_path_factory.mktemp("ollama"), f"127.0.0.1:{unused_port()}"
    patterns = ["*.json", "model.safetensors"]
    downloaded = Path(snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=patterns))
    (home / "weights").mkdir()
    for name in ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"):
        (home / "weights" / name).write_bytes((downloaded / name).read_bytes())  # it follows no links
    (home / "Modelfile").write_text(MODELFILE.format(folder=home / "weights"))
    env = {"HOME": str(home), "OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1", "OLLAMA_CONTEXT_LENGTH": "2048"}
    with service(program, "serve", ready=f"http://{address}", env=env):
        create = [program, "create", "tiny", "--quantize", "q8_0", "--file", home / "Modelfile"]
        subprocess.run(create, env=os.environ | env, check=True, capture_output=True)
        yield {"model": "openai/tiny", "base_url": f"http://{address}/v1", "concurrency": 1, "timeout": 600}


def test_replies_come_with_their_finish_reason_and_usage(ollama, tmp_path):
    client = Client(tmp_path / "replies.sqlite", tmp_path)
    questions = (("What is the capital of France? Answer in one sentence.", 60), ("Tell me a long story.", 3))
    requests = [Generate((Message("user", text),), budget) for text, budget in questions]
    whole, cut = client.ask("served", ModelSettings(**ollama), requests)
    assert "Paris" in whole.text
    assert (whole.finish, cut.finish, cut.output_tokens) == ("stop", "length", 3)


def test_it_writes_judges_and_votes(ollama, tmp_path):
    project = ProjectFolder(tmp_path / "project")
    project.set_source(SOURCE)
    project.params |= {
        "expand": ollama | {"options": 4, "attempts": 1, "max_tokens": 400, "validation": 0, "temperature": 0.0},
        "verify": ollama | {"rounds": 0, "max_tokens": 400},
    }
    # The source's two options give the member the same easy prompt, whatever the writer made.
    member = ollama | {"name": "tiny", "protocol": "mmlu-helm", "shots": 0}  # under `chat` it gives no letter
    project.panel |= {"sees": "original", "max_correct": 0, "members": [member]}
    project.run()
    rows, votes = project.rows("full"), project.rows("votes")
    assert [row["options"][row["answer_index"]] for row in rows] == ["Paris", "Jupiter"]
    # So tiny a model may fail at one item, and at another on another processor.
    kinds = Counter(finding["kind"] for finding in project.rows("findings"))
    assert sum(len(row["options"]) - 2 for row in rows) + kinds["withheld_option"] + kinds["rejected_option"] > 0
    assert max(kinds["writer_failed"], kinds["unverified"]) < len(rows)
    assert len(votes) == len(rows)
    assert "answered" in {vote["status"] for vote in votes}
