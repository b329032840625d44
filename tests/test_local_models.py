"""The hf/ back end on real weights, against plain transformers one prompt at a time."""

from dataclasses import replace

import pytest

from benchrefresh import BenchrefreshError
from benchrefresh.models.calls import Generate, Message, Score
from benchrefresh.models.client import Client
from benchrefresh.settings.model import ModelSettings

pytestmark = pytest.mark.live

CAUSAL, SEQ2SEQ = "HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-small"
PREAMBLE = "Here is a short quiz about the world, its countries and its animals. Answer each question briefly. "
QUESTIONS = [
    PREAMBLE + "What is the capital of France?",
    PREAMBLE + "Of all the animals that live in the sea today, counting fish and mammals alike, which is the largest?",
    "Two and two?",
]


@pytest.fixture
def ask(tmp_path):
    def ask(name, requests):
        return Client(tmp_path / "replies.sqlite", tmp_path).ask(name, ModelSettings(model=f"hf/{name}"), requests)

    return ask


def reference(name):
    import torch
    import transformers

    kind = transformers.AutoModelForCausalLM if name == CAUSAL else transformers.AutoModelForSeq2SeqLM
    return kind.from_pretrained(name, dtype=torch.float32), transformers.AutoTokenizer.from_pretrained(name)


@pytest.mark.parametrize("name", [CAUSAL, SEQ2SEQ])
def test_scores_match_a_plain_forward_pass(ask, name):
    import torch

    model, tokenizer = reference(name)
    endings = (" A", " B", " Paris, of course", " the blue whale")
    requests = [Score(f"{question}\nAnswer:", endings) for question in QUESTIONS]
    for request, reply in zip(requests, ask(name, requests), strict=True):
        context = tokenizer(request.context).input_ids
        for text, logprob in zip(endings, reply.logprobs, strict=True):
            ending = tokenizer(text, add_special_tokens=False).input_ids
            tokens, labels = (context + ending, [-100] * len(context) + ending) if name == CAUSAL else (context, ending)
            with torch.no_grad():
                loss = model(input_ids=torch.tensor([tokens]), labels=torch.tensor([labels])).loss
            assert logprob == pytest.approx(-float(loss) * len(ending), abs=1e-3)


@pytest.mark.parametrize("name", [CAUSAL, SEQ2SEQ])
def test_a_batch_generates_what_each_prompt_would_alone(ask, name):
    model, tokenizer = reference(name)
    replies = ask(name, [Generate((Message("user", question),), 12) for question in QUESTIONS])
    for question, reply in zip(QUESTIONS, replies, strict=True):
        if name == CAUSAL:
            turns = [{"role": "user", "content": question}]
            question = tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
        inputs = tokenizer(question, return_tensors="pt")
        output = model.generate(**inputs, max_new_tokens=12, do_sample=False)[0]
        skipped = inputs.input_ids.shape[1] if name == CAUSAL else 0
        assert reply.text == tokenizer.decode(output[skipped:], skip_special_tokens=True)
        assert reply.served_model.startswith(f"{name}@")


def test_a_prompt_that_does_not_fit_is_rejected_not_cut(ask):
    replies = ask(CAUSAL, [Score("word " * 30, (" A",), max_context_tokens=20), Score("word", (" A",), 20)])
    assert [reply.finish for reply in replies] == ["rejected", "stop"]


def test_broken_weights_are_named(ask, tmp_path):
    (tmp_path / "checkpoint").mkdir()
    (tmp_path / "checkpoint" / "config.json").write_text("{}")
    with pytest.raises(BenchrefreshError, match="could not be loaded"):
        ask("./checkpoint", [Score("word", (" A",))])


def test_plain_text_is_continued_up_to_a_stop_text_and_only_if_it_fits(ask):
    counting = Generate((Message("user", "1, 2, 3, 4,"),), 30, stop=(" 7",), plain_text=True)
    stopped, too_long = ask(CAUSAL, [counting, replace(counting, max_context_tokens=3)])
    assert (stopped.text, stopped.finish, too_long.finish) == (" 5, 6, 7", "stop", "rejected")
