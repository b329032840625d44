"""The hf/ back end on real weights, against plain transformers one prompt at a time."""

import io
import json
import shutil
from collections import Counter
from dataclasses import replace

import pytest
from PIL import Image, ImageDraw

from benchrefresh import BenchrefreshError
from benchrefresh.common.pictures import picture_of
from benchrefresh.common.settings.model import ModelSettings
from benchrefresh.models.calls import Generate, Message, Score
from benchrefresh.models.client import Client
from benchrefresh.scoring.protocols.open_answers import matches
from helpers import ProjectFolder

pytestmark = pytest.mark.live

CAUSAL, SEQ2SEQ = "HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-small"
VISION = "HuggingFaceTB/SmolVLM-256M-Instruct"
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
    replies = ask(name, [Generate((Message("user", question),), 40) for question in QUESTIONS])
    for question, reply in zip(QUESTIONS, replies, strict=True):
        if name == CAUSAL:
            turns = [{"role": "user", "content": question}]
            question = tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
        inputs = tokenizer(question, return_tensors="pt")
        output = model.generate(**inputs, max_new_tokens=40, do_sample=False)[0]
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


def test_a_model_with_nested_settings_keeps_its_context_and_its_sliding_window(ask, tmp_path):
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(CAUSAL)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    text = {"vocab_size": len(tokenizer), "num_key_value_heads": 1, "head_dim": 8, "initializer_range": 0.5}
    text |= {"sliding_window": 8, "max_position_embeddings": 5000}
    vision = {"image_size": 28, "patch_size": 14}
    config = transformers.Gemma3Config(text_config=sizes | text, vision_config=sizes | vision, mm_tokens_per_image=4)
    torch.manual_seed(0)
    model = transformers.Gemma3ForConditionalGeneration(config).eval()
    model.save_pretrained(tmp_path / "gemma")
    tokenizer.save_pretrained(tmp_path / "gemma")
    questions = QUESTIONS[:2]
    long_context = Score("a " * 4500, (" A",))
    *scores, long = ask("./gemma", [*(Score(question, (" A",)) for question in questions), long_context])
    written = ask("./gemma", [Generate((Message("user", question),), 8, plain_text=True) for question in questions])
    assert long.finish == "stop"
    for question, score, reply in zip(questions, scores, written, strict=True):
        tokens = tokenizer(question, return_tensors="pt").input_ids
        with torch.no_grad():
            logprobs = model(input_ids=tokens).logits[0, -1].log_softmax(-1)
        assert score.logprobs[0] == pytest.approx(float(logprobs[tokenizer(" A").input_ids[0]]), abs=1e-3)
        alone = model.generate(input_ids=tokens, max_new_tokens=8, do_sample=False)[0, tokens.shape[1] :]
        assert reply.text == tokenizer.decode(alone, skip_special_tokens=True)


def test_half_precision_weights_are_not_held_in_float32():
    from benchrefresh.models.local.weights import Weights

    parameters = list(Weights(CAUSAL, None).model.parameters())
    assert sum(each.nbytes for each in parameters) < 2.5 * sum(each.numel() for each in parameters)


def test_a_model_that_is_listed_only_as_a_reader_of_pictures_answers(ask, tmp_path):
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(CAUSAL)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = sizes | {"vocab_size": len(tokenizer), "num_key_value_heads": 1, "head_dim": 8}
    config = transformers.Mistral3Config(text_config=text, vision_config=sizes)
    transformers.Mistral3ForConditionalGeneration(config).bfloat16().save_pretrained(tmp_path / "mistral")
    tokenizer.save_pretrained(tmp_path / "mistral")
    written, scored = ask("./mistral", [Generate((Message("user", "Hello"),), 3), Score("Hello", (" A", " B"))])
    assert (written.output_tokens, len(scored.logprobs)) == (3, 2)


def drawn(colour, shape="square"):
    image = Image.new("RGBA", (256, 256))
    draw = ImageDraw.Draw(image)
    (draw.rectangle if shape == "square" else draw.ellipse)((48, 48, 208, 208), colour)
    image.save(file := io.BytesIO(), "PNG")
    return picture_of(file.getvalue())


@pytest.fixture
def seeing(tmp_path):
    """SmolVLM as a folder, set to read a picture as one tile and not as seventeen, which would take minutes."""
    from huggingface_hub import snapshot_download

    folder = tmp_path / "seeing"
    shutil.copytree(snapshot_download(VISION, allow_patterns=["*.json", "*.safetensors", "*.txt"]), folder)
    path = folder / "preprocessor_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"do_image_splitting": False}))
    return str(folder)


def test_a_vision_model_writes_and_is_scored_on_what_it_sees(ask, seeing):
    question = "What colour is the square in <image 1>? Ignore <image>."
    for colour, other in (("red", "blue"), ("blue", "red")):
        pictures = (drawn(colour),)
        endings = (f" {colour}", f" {other}", f" {colour} all over", f" {other} all over")
        requests = [
            Generate((Message("user", question, pictures),), 12),
            Score("The square is", endings, None, pictures),
        ]
        written, scored = ask(seeing, requests)
        assert colour in written.text.lower()
        assert scored.logprobs[0] > scored.logprobs[1] and scored.logprobs[0] > scored.logprobs[2] > scored.logprobs[3]


def test_a_text_model_is_refused_pictures_before_it_answers_anything(ask, tmp_path):
    with pytest.raises(BenchrefreshError, match=r"reads text alone.*2 calls missing"):
        ask(CAUSAL, [Score("word", (" A",)), Score("word", (" A",), pictures=(drawn("red"),))])


def test_a_vision_model_votes_and_beats_itself_without_the_pictures(tmp_path, seeing):
    project, rows = ProjectFolder(tmp_path / "project"), []
    colours = ["red", "green", "blue", "yellow"]
    drawings = [
        *((colour, "square", "colour", colours) for colour in colours),
        *(("black", shape, "shape", ["square", "circle"]) for shape in ("square", "circle")),
    ]
    for colour, shape, asked, options in drawings:
        (project.root / f"data/source/{colour}-{shape}.png").write_bytes(drawn(colour, shape).read())
        answer = options.index(colour if asked == "colour" else shape)
        rows.append(
            {
                "question": f"<image 1> What {asked} is the figure?",
                "image": f"{colour}-{shape}.png",
                "choices": options,
                "answer": "ABCD"[answer],
            }
        )
    project.set_source(rows)
    model = {"model": f"hf/{seeing}", "max_tokens": 24}
    project.panel |= {
        "max_correct": 0,
        "members": [model | {"name": "sees"}],
        "without_pictures": [model | {"name": "blind"}],
    }
    project.run()
    right = Counter(vote["member"] for name in ("votes", "observed") for vote in project.rows(name) if vote["correct"])
    assert right["sees"] >= 4 and right["blind"] <= 2


def test_a_local_model_votes_on_open_items_and_its_mistakes_become_options(tmp_path):
    project = ProjectFolder(tmp_path / "project")
    sums = [(2, 2), (347, 589), (1234, 4321), (86, 79)]
    project.set_source([{"question": f"What is {a} times {b}?", "answer": str(a * b)} for a, b in sums])
    project.params["expand"] = {"model": f"hf/{CAUSAL}", "options": 3, "attempts": 1}
    project.panel |= {"sees": "original", "max_correct": 0, "members": [{"model": f"hf/{CAUSAL}", "max_tokens": 120}]}
    project.run()
    rows = project.by_id()
    wrong = [vote for vote in project.rows("votes") if vote["status"] == "answered" and not vote["correct"]]
    assert wrong
    for vote in wrong:
        row = rows[vote["source_id"]]
        assert row["hard"]
        assert matches(vote["text"], row["options"][row["option_origins"].index("harvested")])
