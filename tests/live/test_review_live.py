"""Review against a real Argilla, started by `review serve`, with one reviewer in a real browser."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import zip_longest
from pathlib import Path

import httpx
import psutil
import pytest
from playwright.sync_api import expect

from benchrefresh import BenchrefreshError, InputError
from browser import chromium_page
from helpers import records as records_of
from helpers import snapshot
from review_helpers import (
    AWKWARD_OPTIONS,
    AWKWARD_QUESTION,
    PICTURED_QUESTIONS,
    journal,
    pictured_project,
    review,
    reviewed_project,
    task_ids,
)

pytestmark = pytest.mark.live


class Served:
    def __init__(self, project):
        self.project = project

    def start(self):
        arguments = [
            "review",
            "serve",
            "--port",
            "0",
            "--reviewer",
            "first",
            "--reviewer",
            "second",
            "--reviewer",
            "third",
        ]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "benchrefresh", *arguments], cwd=self.project.root, stdout=subprocess.PIPE, text=True
        )
        assert "is ready" in self.process.stdout.readline()
        self.greeting = "".join(self.process.stdout.readline() for _ in range(4))
        self.credentials = json.loads((self.project.root / "data/argilla/credentials.json").read_text())
        self.url = self.credentials["url"]

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.communicate(timeout=120)[0]

    def signed_in(self, name):
        form = {"username": name, "password": self.credentials["passwords"][name]}
        token = httpx.post(f"{self.url}/api/v1/token", data=form, timeout=60).json()["access_token"]
        return httpx.Client(base_url=f"{self.url}/api/v1", headers={"Authorization": f"Bearer {token}"}, timeout=60)

    def records(self, project, dataset_name):
        """The dataset's id, and its records by source_id."""
        with self.signed_in("owner") as owner:
            (dataset,) = [each for each in owner.get("/me/datasets").json()["items"] if each["name"] == dataset_name]
            query = {"include": "responses,suggestions", "limit": 1000}
            found = owner.get(f"/datasets/{dataset['id']}/records", params=query).json()["items"]
        sources = {task: source_id for source_id, task in task_ids(project).items()}
        assert len({each["external_id"] for each in found}) == len(found)
        return dataset["id"], {sources[each["external_id"][:16]]: each for each in found}

    def respond(self, name, record, status="submitted", **values):
        body = {"status": status, "values": {field: {"value": value} for field, value in values.items()}}
        with self.signed_in(name) as user:
            reply = user.post(f"/records/{record['id']}/responses", json=body)
        return reply.raise_for_status().json()

    def revise(self, name, response, status="submitted", **values):
        body = {"status": status, "values": {field: {"value": value} for field, value in values.items()}}
        with self.signed_in(name) as user:
            path = f"/responses/{response['id']}"
            (user.delete(path) if status == "deleted" else user.put(path, json=body)).raise_for_status()

    def pending(self, name, dataset_id):
        """The source_ids that the interface offers this reviewer."""
        unanswered = {"type": "terms", "scope": {"entity": "response", "property": "status"}, "values": ["pending"]}
        incomplete = {"type": "terms", "scope": {"entity": "record", "property": "status"}, "values": ["pending"]}
        with self.signed_in(name) as user:
            search = {"filters": {"and": [unanswered, incomplete]}}
            found = user.post(f"/me/datasets/{dataset_id}/records/search", json=search).raise_for_status().json()
        return {each["record"]["metadata"]["source_id"] for each in found["items"]}

    def admit(self, workspace_name, *names):
        with self.signed_in("owner") as owner:
            (workspace,) = [
                each for each in owner.get("/me/workspaces").json()["items"] if each["name"] == workspace_name
            ]
            for user in owner.get("/users").json()["items"]:
                if user["username"] in names:
                    owner.post(f"/workspaces/{workspace['id']}/users", json={"user_id": user["id"]}).raise_for_status()


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    project = reviewed_project(tmp_path_factory.mktemp("live") / "project")
    project.run()
    server = Served(project)
    try:
        server.start()
        yield server
    finally:
        if server.process.poll() is None:
            server.stop()


@pytest.fixture(autouse=True)
def no_other_argilla(monkeypatch):
    monkeypatch.delenv("ARGILLA_API_URL", raising=False)


@contextmanager
def browser_of(served, name):
    with chromium_page(permissions=["clipboard-read", "clipboard-write"]) as page:
        page.set_default_timeout(60_000)
        expect.set_options(timeout=60_000)
        page.route(lambda url: not url.startswith(served.url), lambda route: route.abort())
        page.goto(f"{served.url}/sign-in")
        page.locator("input[type=text]").fill(name)
        page.locator("input[type=password]").fill(served.credentials["passwords"][name])
        page.locator("button[type=submit]").click()
        page.wait_for_url(lambda url: "sign-in" not in url)
        yield page


def show(page, served, dataset_id, source_id, opening_words):
    """Returns the question's field."""
    page.goto(f"{served.url}/dataset/{dataset_id}/annotation-mode?metadata=source_id.{source_id}")
    field = page.locator(".text_field_component").first
    expect(field).to_contain_text(opening_words)
    return field


def choose(page, label):
    page.locator("form label").filter(has=page.get_by_text(label, exact=True)).first.click()


def submit(page, label):
    choose(page, label)
    with page.expect_response(lambda reply: "responses" in reply.url.split("?")[0]):
        page.get_by_role("button", name="Submit").click()


def copied_with_the_button(page, field):
    field.hover()
    field.locator(".title-area button").click()
    return page.evaluate("navigator.clipboard.readText()")


def copied_by_selecting(page, element):
    element.select_text()
    return page.evaluate("getSelection().toString()")


def mend_question(page, text, box=1):
    page.locator("form [contenteditable=true]").nth(box).click()
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    page.keyboard.press("Control+V")


def mend_options(page, text):
    mend_question(page, text, box=2)


def review_in_a_browser(served, dataset_id, screenshots):
    with browser_of(served, "first") as page:
        field = show(page, served, dataset_id, "q1", "If x<y")
        assert field.locator(".markdown-render").inner_text().strip() == AWKWARD_QUESTION
        shown = page.locator("body").inner_text()
        assert "\n".join(f"{letter}. {text}" for letter, text in zip("ABCD", AWKWARD_OPTIONS, strict=True)) in shown
        evidence = page.frame_locator("iframe")
        expect(evidence.get_by_text("Open after you have answered")).to_be_visible()
        assert "Current key" not in shown + evidence.locator("body").inner_text()
        assert page.locator("form input:checked").count() == 0
        page.screenshot(path=screenshots / "argilla.png")

        show(page, served, dataset_id, "q0", "Question number 0?")
        evidence.get_by_text("Open after you have answered").click()
        expect(evidence.get_by_text("Current key: B")).to_be_visible()
        page.screenshot(path=screenshots / "argilla-evidence.png")
        submit(page, "A")


@pytest.fixture
def screenshots(tmp_path):
    return Path(os.environ.get("SCREENSHOTS", tmp_path))


def test_a_review_from_push_to_release(served, screenshots):
    project = served.project
    before = project.by_id()
    assert (before["q0"]["answer"], before["q0"]["hard"]) == ("B", True)
    assert "6 items to review" in review(project, "push")
    dataset_id, records = served.records(project, "refresh-review")
    assert not any(record["suggestions"] for record in records.values())

    review_in_a_browser(served, dataset_id, screenshots)
    agreeing = served.respond("second", records["q0"], correct=["A"])
    for source_id, status in (("q2", "draft"), ("q3", "discarded")):
        served.respond("first", records[source_id], correct=["C"])
        served.respond("second", records[source_id], status, correct=["C"])
    first_answer = served.respond("first", records["q4"], correct=["A"])
    served.respond("second", records["q4"], correct=["D"], note="x<y")
    served.respond("first", records["q5"], "discarded")
    served.respond("second", records["q5"], correct=["J"])

    review(project, "push")  # must keep the responses
    report = review(project, "pull")
    assert "Disputed   1 item" in report
    assert "'J' is not an option" in report
    assert served.pending("second", dataset_id) == {"q1", "q5"}
    assert [(line["source_id"], line["action"], line["reviewer"]) for line in journal(project, "decisions")] == [
        ("q0", "change_key", "first, second")
    ]
    files = snapshot(project.root / "review")
    review(project, "pull")
    assert snapshot(project.root / "review") == files

    assert project.run().model_calls == 0
    after = project.by_id()
    assert (after["q0"]["answer"], after["q0"]["hard"], after["q0"]["review_status"]) == ("A", False, "corrected")
    assert {**after, "q0": None} == {**before, "q0": None}

    assert "1 item to adjudicate" in review(project, "push")
    disputes = served.records(project, "refresh-adjudication")[1]
    assert "second: change the key to D (x&lt;y)" in disputes["q4"]["fields"]["evidence"]
    with served.signed_in("first") as reviewer:
        assert [each["name"] for each in reviewer.get("/me/datasets").json()["items"]] == ["refresh-review"]
    served.respond("owner", disputes["q4"], correct=["A"])
    assert "Disputed   0 items" in review(project, "pull")
    project.run()
    assert project.by_id()["q4"]["review_status"] == "accepted"
    with served.signed_in("owner") as owner:
        texts = {each["name"]: each["guidelines"] for each in owner.get("/me/datasets").json()["items"]}
    assert texts["refresh-adjudication"].startswith("# Adjudicating")
    assert all("Every submission needs" in text for text in texts.values())

    served.revise("first", first_answer, correct=["D"])
    served.revise("second", agreeing, "discarded", correct=["A"])
    report = " ".join(review(project, "pull").split())
    assert "the decision of owner on q4 (accept, with key A) gives way to that of first, second" in report
    assert "on q0 (change the key to A) is taken back, since second no longer" in report
    project.run()
    assert [(row["source_id"], row["reviewer"]) for row in project.rows("errata")] == [("q4", "first, second")]
    served.revise("first", first_answer, "deleted")
    assert "gives way to that of owner (accept, with key A)" in " ".join(review(project, "pull").split())


FORMULA = r"If $a_1 < b_1$, and \(\frac{x}{2}=3\), what is $$\int_0^1 x^2\,dx$$ in the $n$th step, for $5 and $10?"
CODE = """What does `f(*args)` print?
for (i = 0; i < n; i++) {
    a[i] = b[i] * c_1 * d_2 & mask;
}
1. Take  2*3*4 and __init__ as they are
- see www.example.org, a@example.org, <b>, &amp; or # 5"""


def elsewhere(served, root, monkeypatch, rows=(), make=reviewed_project, **params):
    """Another project on the same server, pushed. Returns it with its dataset's name."""
    project = make(root)
    if make is reviewed_project:
        project.set_source([row | extra for row, extra in zip_longest(records_of(6), rows, fillvalue={})])
    project.params |= params
    project.run()
    monkeypatch.setenv("ARGILLA_API_URL", served.url)
    monkeypatch.setenv("ARGILLA_API_KEY", served.credentials["api_key"])
    review(project, "push")
    name = (root / "review/argilla-name.txt").read_text().strip()
    served.admit(f"{name}-review", "first", "second", "third")
    return project, name


def test_formulas_are_typeset_code_is_exact_and_a_copied_question_is_released_as_it_read(
    served, tmp_path, monkeypatch, screenshots
):
    choices = [r"$\frac{1}{3}$", r"\sqrt{2}", "$5", "a * b * c"]
    rows = [{"question": FORMULA, "choices": choices}, {"question": CODE}, {"question": AWKWARD_QUESTION}]
    rows += [{"question": f"{FORMULA} Again."}, {"question": f"{AWKWARD_QUESTION} Is &lt; less?"}]
    project, _ = elsewhere(served, tmp_path / "project", monkeypatch, rows, name="typeset", review={"reviewers": 1})
    dataset_id, _ = served.records(project, "typeset-review")
    with browser_of(served, "first") as page:
        field = show(page, served, dataset_id, "q0", "for $5 and $10?")
        assert (field.locator(".katex").count(), page.locator(".katex").count()) == (4, 6)
        assert page.locator(".katex-error").count() == 0
        page.get_by_text("Exact text, to copy").click()
        expect(page.get_by_text(FORMULA, exact=True)).to_be_visible()
        page.screenshot(path=screenshots / "argilla-formula.png")
        mend_question(page, copied_with_the_button(page, field).replace("what is", "find"))
        submit(page, "A")

        field = show(page, served, dataset_id, "q1", "What does")
        shown = field.locator(".markdown-render").inner_text().replace("\xa0", " ")
        assert [line for line in shown.split("\n") if line] == CODE.split("\n")
        for code in field.locator("pre, span[style]").all():
            assert "monospace" in code.evaluate("each => getComputedStyle(each).fontFamily")
            assert code.evaluate("each => getComputedStyle(each).color == getComputedStyle(each.parentNode).color")
        page.screenshot(path=screenshots / "argilla-code.png")
        mend_question(page, copied_with_the_button(page, field).replace("print", "return"))
        submit(page, "A")

        field = show(page, served, dataset_id, "q2", "If x<y")
        mend_question(page, copied_with_the_button(page, field).replace("worth", "priced"))
        submit(page, "A")
        for source_id in ("q3", "q4"):
            field = show(page, served, dataset_id, source_id, "If")
            mend_question(page, copied_by_selecting(page, field.locator(".markdown-render")).replace("If", "Given"))
            submit(page, "A")
        show(page, served, dataset_id, "q5", "Question number 5?")
        submit(page, "J")

        report = " ".join(review(project, "pull").split())
        assert "on q3 went back to their drafts. `new_question`: it was copied from typeset" in report
        review(project, "push")
        show(page, served, dataset_id, "q5", "Question number 5?")
        expect(page.get_by_text("If this item has come back to you")).to_be_visible()
        records = served.records(project, "typeset-review")[1]
        assert not [
            name
            for name in ("first", "'J'", "new_question")
            if name in str([each["fields"] for each in records.values()])
        ]
        assert "“Edit: the whole question" in records["q3"]["responses"][0]["values"]["note"]["value"]
        page.screenshot(path=screenshots / "argilla-returned.png")
        submit(page, "cannot tell")
    assert "Unsure     1 item" in review(project, "pull")
    project.run()
    assert [row["question"] for row in project.rows("full")][:5] == [
        FORMULA.replace("what is", "find"),
        CODE.replace("print", "return"),
        AWKWARD_QUESTION.replace("worth", "priced"),
        f"{FORMULA} Again.",
        f"{AWKWARD_QUESTION} Is &lt; less?".replace("If", "Given"),
    ]


SPACED = "Ann paints in $14$ hours, and Bo in $6$ hours. If she takes $x$ hours and he $y$ $z$, find $(x,y)$ for $5."
LISTING = "x ← 1\n y ← 2"


def test_formulas_show_no_markup_and_a_mend_is_released_as_typed(served, tmp_path, monkeypatch, screenshots):
    rows = [
        {"question": SPACED, "choices": [r"(-\infty,0)\cup (0,\infty)", "$.50,$.75", "$a$ or $b$", "d"]},
        {"choices": ["right", "< or &", "c", "d"]},
        {"choices": ["right", LISTING, "Plan A: go; D: stay", "d"]},
    ]
    project, _ = elsewhere(served, tmp_path / "project", monkeypatch, rows, name="typed", review={"reviewers": 1})
    dataset_id, _ = served.records(project, "typed-review")
    with browser_of(served, "first") as page:
        field = show(page, served, dataset_id, "q0", "Ann paints")
        assert (field.locator(".katex").count(), page.locator(".katex").count()) == (6, 9)
        shown = page.locator(".text_field_component").all_inner_texts()
        assert "&" not in "".join(shown) and "$.50,$.75" in shown[1]
        page.screenshot(path=screenshots / "argilla-spaced.png")
        show(page, served, dataset_id, "q1", "Question number 1?")
        mend_options(page, "B: &lt; or &amp;")
        submit(page, "A")
        show(page, served, dataset_id, "q2", "Question number 2?")
        copied = copied_with_the_button(page, page.locator(".text_field_component").nth(1))
        mend_options(page, copied.replace("← 2", "← 3").replace("go;", "run;"))
        page.screenshot(path=screenshots / "argilla-lines.png")
        submit(page, "A")
    assert "Decided    2 items" in review(project, "pull")
    project.run()
    assert project.by_id()["q1"]["options"] == ["right", "&lt; or &amp;", "c", "d"]
    assert project.by_id()["q2"]["options"] == ["right", "x ← 1\n y ← 3", "Plan A: run; D: stay", "d"]


def test_the_bulk_view_carries_nothing_to_another_item(served, tmp_path, monkeypatch, screenshots):
    project, _ = elsewhere(served, tmp_path / "project", monkeypatch, name="bulk", review={"reviewers": 1})
    before = project.by_id()
    dataset_id, _ = served.records(project, "bulk-review")

    def submit_in_bulk(*numbers):
        for number in numbers:
            card = page.locator(".record__wrapper, .record").filter(has_text=f"Question number {number}?").last
            card.locator(".checkbox, [role=checkbox]").first.click()
        page.screenshot(path=screenshots / "argilla-bulk.png")
        with page.expect_response(lambda reply: reply.url.endswith("/responses/bulk")):
            page.get_by_role("button", name="Submit").click()
        expect(card).to_contain_text("submitted")
        expect(page.get_by_text(re.compile("records? selected"))).to_be_hidden()

    with browser_of(served, "first") as page:
        page.goto(f"{served.url}/dataset/{dataset_id}/annotation-mode")
        page.get_by_label("Switch to Bulk Mode").click()
        expect(page.get_by_text("Question number 5?")).to_be_visible()
        choose(page, "A")
        mend_options(page, "D: wrong 1 z, mended")
        submit_in_bulk(1)
        submit_in_bulk(2, 3)
        page.locator("form [contenteditable=true]").nth(2).fill("")
        choose(page, "C")  # and A is still selected
        submit_in_bulk(4)
        report = " ".join(review(project, "pull").split())
        assert "Decided 1 item" in report and report.count("it repeats the answer to another item") == 3
        page.goto(f"{served.url}/dataset/{dataset_id}/annotation-mode?status=draft")
        expect(page.get_by_text("Returned to you.")).to_be_visible()
        page.screenshot(path=screenshots / "argilla-draft.png")
    assert "0 new or changed" in review(project, "pull")
    project.run()
    changed = [name for name, row in project.by_id().items() if row["options"] != before[name]["options"]]
    assert (changed, project.by_id()["q1"]["options"][3]) == (["q1"], "wrong 1 z, mended")

    (draft,) = served.records(project, "bulk-review")[1]["q4"]["responses"]
    served.revise("first", draft, correct=["A", "C"], note=draft["values"]["note"]["value"])
    assert "Decided    1 item" in review(project, "pull")
    assert "Returned" not in str(journal(project, "responses"))


def test_pictures_are_shown_on_any_screen_and_stay_out_of_a_mend(served, tmp_path, monkeypatch, screenshots):
    project, _ = elsewhere(served, tmp_path / "project", monkeypatch, make=pictured_project, name="pictured")
    dataset_id, records = served.records(project, "pictured-review")
    assert records["q0"]["fields"]["question"] != records["q1"]["fields"]["question"]
    with browser_of(served, "first") as page:
        for width in (390, 1400):
            page.set_viewport_size({"width": width, "height": 900})
            field = show(page, served, dataset_id, "q2", "in neither <image 1> nor <image 2>?")
            sizes = field.locator("img").evaluate_all("all => all.map(each => [each.naturalWidth, each.width])")
            assert [natural == 900 and 200 < shown < width for natural, shown in sizes] == [True, True]
            page.screenshot(path=screenshots / f"argilla-pictures-{width}.png")
        mend_question(page, copied_with_the_button(page, field).replace("Which", "What"))
        submit(page, "A")
    review(project, "pull")
    assert [line["text"] for line in journal(project, "decisions")] == [PICTURED_QUESTIONS[2].replace("Which", "What")]


def test_a_majority_asks_a_third_only_where_two_differ_under_any_project_name(served, tmp_path, monkeypatch):
    project, name = elsewhere(
        served, tmp_path / "project", monkeypatch, name="Prüfung 試験", review={"agree": "majority"}
    )
    assert name.isascii()
    dataset_id, records = served.records(project, f"{name}-review")
    for source_id, letters in (("q0", "AA"), ("q1", "AB")):
        for reviewer, letter in zip(("first", "second"), letters, strict=True):
            served.respond(reviewer, records[source_id], correct=[letter])
    project.params["name"] = "renamed"
    project.save()
    assert "Waiting    1 item" in review(project, "pull")
    project.run()
    assert f"{len(project.queue())} items to review" in review(project, "push")
    further_id, further = served.records(project, f"{name}-further")
    assert [served.pending(reviewer, further_id) for reviewer in ("first", "second", "third")] == [set(), set(), {"q1"}]
    assert served.pending("third", dataset_id) == {"q2", "q3", "q4", "q5"}
    served.respond("third", further["q1"], correct=["B"])
    review(project, "push")
    review(project, "pull")
    assert [(line["source_id"], line["reviewer"]) for line in journal(project, "decisions")][1:] == [
        ("q1", "second, third")
    ]


@contextmanager
def outage(target):
    """A proxy whose server dies after `state["left"]` requests. The last one takes effect, but gets no reply."""
    state = {"left": 0}

    class Handler(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name: self.headers[name] for name in self.headers if name.lower().startswith(("x-", "content"))}
            state["left"] -= 1
            if state["left"] >= 0:
                reply = upstream.request(self.command, self.path, content=body, headers=headers)
            status, content = (reply.status_code, reply.content) if state["left"] > 0 else (503, b"{}")
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = forward

        def log_message(self, *_):
            pass

    with httpx.Client(base_url=target, timeout=60) as upstream, ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_port}", state
        proxy.shutdown()


def test_an_outage_part_way_loses_and_doubles_nothing(served, tmp_path, monkeypatch):
    project = reviewed_project(tmp_path / "project")
    project.params |= {"name": "outages", "review": {"reviewers": 1}}
    project.run()
    monkeypatch.setattr("benchrefresh.review.argilla.server.RECORDS_SENT", 2)
    monkeypatch.setattr("benchrefresh.review.argilla.server.RECORDS_FETCHED", 4)

    def failures_before_success(command):
        for allowed in range(1, 100, 2):
            state["left"] = allowed
            try:
                review(project, command)
            except BenchrefreshError as error:
                assert "repeat the command" in str(error)
                assert journal(project, "decisions") == []
            else:
                return allowed // 2
        raise AssertionError(f"{command} never succeeded")

    with outage(served.url) as (url, state):
        monkeypatch.setenv("ARGILLA_API_URL", url)
        monkeypatch.setenv("ARGILLA_API_KEY", served.credentials["api_key"])
        assert failures_before_success("push") > 5
        dataset_id, records = served.records(project, "outages-review")
        assert len(records) == len(journal(project, "tasks")) == 6
        with served.signed_in("owner") as owner:  # what reviewers are shown comes from the search index
            assert owner.post(f"/me/datasets/{dataset_id}/records/search", json={}).json()["total"] == 6
        for record in records.values():
            served.respond("owner", record, correct=["A"])
        assert failures_before_success("pull") > 2
        assert len(journal(project, "responses")) == len(journal(project, "decisions")) == 6

        monkeypatch.setenv("ARGILLA_API_KEY", "not-the-key")
        state["left"] = 100
        with pytest.raises(InputError, match="refused the API key"):
            review(project, "pull")


def test_it_listens_on_loopback_stops_cleanly_and_keeps_its_records(served):
    review(served.project, "push")
    dataset_id, records = served.records(served.project, "refresh-review")
    parts = psutil.Process(served.process.pid).children(recursive=True)
    listening = {each.laddr.ip for part in parts for each in part.net_connections() if each.status == "LISTEN"}
    assert {address.removeprefix("::ffff:") for address in listening} == {"127.0.0.1"}

    # The search engine has no password, so it must hold nothing to read. Searching and filtering still work.
    (engine,) = [part for part in parts if part.name() == "java"]
    settings = (Path(engine.environ()["OPENSEARCH_PATH_CONF"]) / "opensearch.yml").read_text()
    (port,) = re.findall(r"(?m)^http.port: (.+)", settings)
    index = httpx.get(f"http://127.0.0.1:{port}/_search?size=1000").json()
    held = json.dumps([hit["_source"] for hit in index["hits"]["hits"]])
    assert len(index["hits"]["hits"]) >= len(records)
    assert not re.findall(r'(?i)number|wrong|Current key|"q\d"|"odd"|"[A-D]"', held)
    with served.signed_in("owner") as owner:
        search = {"query": {"text": {"q": "NUMBER 2"}}}
        found = owner.post(f"/me/datasets/{dataset_id}/records/search", json=search).json()["items"]
        assert [each["record"]["metadata"]["source_id"] for each in found] == ["q2"]
        subject = owner.get(f"/me/datasets/{dataset_id}/metadata-properties").json()["items"][0]
        terms = owner.get(f"/metadata-properties/{subject['id']}/metrics").json()["values"]
        assert {each["term"] for each in terms} == {"odd", "even"}
    served.respond("third", records["q1"], "draft", correct=["A"])

    output = served.stop()
    assert "saves nothing" in served.greeting and re.search(r"Active in the last half hour: .*third \(last at", output)
    assert served.process.returncode == 0
    assert not [part for part in parts if part.is_running()]
    secrets = [served.credentials["api_key"], *served.credentials["passwords"].values()]
    holders = {
        name
        for name, content in {**snapshot(served.project.root), "output": output.encode()}.items()
        if any(secret.encode() in content for secret in secrets)
    }
    assert {name.split("-")[0] for name in holders} == {"data/argilla/credentials.json", "data/argilla/argilla.db"}
    with pytest.raises(BenchrefreshError, match="review serve"):
        review(served.project, "pull")

    served.start()
    with served.signed_in("first") as reviewer:
        assert reviewer.post(f"/me/datasets/{dataset_id}/records/search", json={}).json()["total"] == len(records)
