import json
import re

import pytest
from playwright.sync_api import expect

from benchrefresh.release.report.item_data import typeset
from browser import chromium_page
from helpers import records

MARKUP = (
    "</script><script>document.title='run'</script><!--",
    '<img src="http://127.0.0.1:9/a.png" onerror="document.title=`run`">',
    "x<y and z>w, List<T>, &amp; $5 and $10",
)


def report(project):
    return (project.release / "report.html").read_text()


def table_rows(html, name):
    table = re.search(rf'<table id="{name}">(.*?)</table>', html, re.DOTALL)[1]
    rows = [re.findall(r"<td[^>]*>([^<]*)", row) for row in table.split("<tr")]
    return {row[0]: [cell for cell in row[1:] if cell] for row in rows if row}


def test_the_funnel_accounts_for_every_record_and_chance_is_each_items_own(project):
    rows = records(4)
    rows[1]["choices"] += [f"wrong {n}" for n in range(6)]
    rows[2] = rows[0] | {"id": "twin"}
    rows[3]["choices"][2] = rows[3]["choices"][1]
    project.set_source(rows)
    project.run()
    assert table_rows(report(project), "funnel") == {
        "Source records": ["4"],
        "Duplicates": ["−1"],
        "Held for a decision": ["−1"],
        "Full set": ["2"],
        "Hard subset": ["2"],
    }
    assert table_rows(report(project), "before-after")["Chance"] == ["21.2%", "17.5%", "17.5%"]


def test_before_and_after_count_the_sources_own_options(full_project):
    full_project.run()
    assert table_rows(report(full_project), "before-after")["Options per item"] == ["4.0", "10.0", "10.0"]


def test_the_gate_is_told_in_its_figures_and_the_source_has_one_chance_level(full_project):
    full_project.set_source(
        [
            *records(60),
            *({"id": f"o{n}", "question": f"What is {n} + 1?", "answer": f"right {n + 1}"} for n in range(20)),
        ]
    )
    full_project.params["expand"]["shortcuts"] = "warn"
    full_project.run()
    html = report(full_project)
    assert table_rows(html, "before-after")["Chance"][0] == "25.0%"
    gate = json.loads((full_project.release / "manifest.json").read_text())["validated"]
    (gate,) = (check["shortcut_gate"] for check in gate if isinstance(check, dict) and "shortcut_gate" in check)
    assert f"lead over chance is {100 * gate['after']['excess']['value']:+.1f} points".replace("-", "−") in html
    pulls = [
        pull
        for row in full_project.rows("hard")
        for pull, origin in zip(row["option_pull"], row["option_origins"], strict=True)
        if origin == "generated"
    ]
    assert table_rows(html, "pull")["Generated options"][:2] == [str(len(pulls)), f"{sum(pulls) / len(pulls):.2f}"]


def test_a_habit_that_finds_the_keys_is_marked_and_one_that_does_not_is_not(project):
    rows = records(80)
    for place, row in enumerate(rows):
        row["choices"].insert(place % 4, row["choices"].pop(0) + ", at greater length")
        row["answer"] = "ABCD"[place % 4]
    project.set_source(rows)
    project.run()
    assert set(re.findall(r'<td>([^<]*)<span class="tag warn">above chance', report(project))) == {"The longest option"}
    assert "Always A" in report(project)


def test_the_browsers_votes_are_those_of_the_votes_table(project, server):
    server.script = lambda call: "No idea." if call.model == "weak-1" and "number 2" in call.prompt else None
    project.run()
    data = json.loads(re.search(r'id="item-data">(.*?)</script>', report(project))[1])
    shown = {
        (source_id, member): data["noAnswer"].get(code, code)
        for source_id, codes in zip(data["items"]["source_id"], data["items"]["votes"], strict=True)
        for member, code in zip(data["members"], codes, strict=True)
    }
    assert shown == {(row["source_id"], row["member"]): row["answer"] or row["status"] for row in project.rows("votes")}
    assert "unparsed" in shown.values()


def formula(latex):
    ((_, tree),) = typeset([rf"\({latex}\)"])["formulas"]
    return tree


def leaves(node):
    return [node] if isinstance(node, str) else [leaf for child in node[2:] for leaf in leaves(child)]


def test_a_formula_keeps_all_its_text_or_is_left_as_written():
    assert leaves(formula(r"\alpha < 50% \text{<b>&amp;}")) == ["α", "<", "50", "%", "<b>&amp;"]
    assert "mtable" in str(formula(r"\begin{aligned} a &= 1 \\ b &= 2 \end{aligned}"))
    assert "red" not in str(formula(r"\style{color:red}{a}"))
    lost_rows = r"\begin{pmatrix} 1 & 2 \ 3 & 4 \end{pmatrix}"
    for latex in (r"\nosuch{x}", r"\left( x", r"\href{/a}{b}", r"\def\a{\a\a}\a", "{" * 1500 + "}" * 1500, lost_rows):
        assert formula(latex) is None
    assert typeset([MARKUP[2]]) == {"marked": [], "formulas": []}


def test_a_long_question_is_cut_to_its_change_in_the_errata(project):
    rows, filler = records(2), " ".join(f"w{n}" for n in range(40))
    rows[0]["question"] = f"{filler} old {filler}?"
    project.set_source(rows)
    project.run()
    project.decide(project.by_id()["q0"], "edit_question", text=f"{filler} new {filler}?")
    project.run()
    assert re.findall(r'class="text">… w28 .* w39 (\w+) w0 .* w11 …<', report(project)) == ["old", "new"]


def reviewed(project, server):
    """Of 25 records: q1 has a new key, q2 is accepted, q3 dropped, q4 held, q7 easy, and `twin` repeats q5."""
    rows = records(24)
    rows[0]["question"] = r"Is $\frac{q1}{2}$ near `a*b`, for $5 and $10? See q1."
    rows[4]["choices"][2] = rows[4]["choices"][1]
    project.set_source([*rows, rows[5] | {"id": "twin"}])
    server.script = lambda call: f"Answer: {call.letter_of('right' if 'number 7?' in call.prompt else 'wrong')}"
    project.run()
    full = project.by_id()
    project.decide(full["q1"], "change_key", option=full["q1"]["option_ids"][full["q1"]["answer_index"] - 1])
    project.decide(full["q2"], "accept", option=full["q2"]["option_ids"][full["q2"]["answer_index"]])
    project.decide(full["q3"], "drop_item")
    project.run()
    return full["q1"]["options"][full["q1"]["answer_index"]]


def test_the_report_leads_with_the_hard_subsets_review(project, server):
    reviewed(project, server)
    states = [row["review_status"] for row in project.rows("hard")]
    expected = [len(states) - states.count("pending") - states.count("unreviewed"), states.count("pending")]
    html = report(project)
    tiles = re.findall(r"</b>(\d+) (?:verified|flagged|unreviewed)", html[: html.index("<nav>")])
    assert list(map(int, tiles)) == [*expected, states.count("unreviewed")]
    assert all(expected)
    assert "Repeats another item" in html[: html.index('id="item-data"')]


@pytest.mark.live
def test_in_chromium_records_are_found_and_explained_and_back_restores_the_list(project, server):
    old_key = reviewed(project, server)
    with chromium_page(viewport={"width": 390, "height": 800}) as page:
        page.goto((project.release / "report.html").as_uri())
        cards, search, subset = page.locator("article"), page.get_by_label("Search"), page.locator("[name=subset]")
        expect(cards.first.locator("mfrac")).to_be_visible()
        expect(cards.first.locator(".question")).to_contain_text("`a*b`, for $5 and $10?")
        page.get_by_label("as written").check()
        expect(cards.first.locator(".question")).to_contain_text(r"$\frac{q1}{2}$")
        found = {"q1": "Key changed", "q3": "Dropped in review", "q4": "Held for a decision", "twin": "it repeats q5"}
        found |= {"q7": "Easy: 3 of 3 members right; a hard item has at most 1.", "q8": "Hard: 0 of 3"}
        for name, words in found.items():
            search.fill(name)
            expect(cards.first.locator(".about a")).to_have_text(name)
            expect(cards.first).to_contain_text(words)

        search.fill("")
        subset.select_option(label="Easy")
        listed = cards.locator(".about a").all_inner_texts()
        page.locator("#errata").get_by_role("link", name="q1").click()
        expect(cards.first.locator("tr", has_text="old key").locator(".text")).to_have_text(old_key)
        expect(subset).to_have_value("")
        assert cards.first.locator("td").nth(1).bounding_box()["width"] > 250
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        page.go_back()
        for _ in ("within the page", "from another page"):
            expect(subset).to_have_value("false")
            expect(cards.locator(".about a")).to_have_text(listed)
            page.goto((project.release / "manifest.json").as_uri())
            page.go_back()


@pytest.mark.live
def test_in_chromium_markup_stays_text_nothing_is_fetched_and_items_can_be_found(full_project, server):
    rows = records(25)
    rows[0] |= {"question": MARKUP[0], "subject": MARKUP[1], "choices": ["right", *MARKUP]}
    full_project.set_source(rows)
    full_project.panel["members"][1]["name"] = "<b>member</b>"
    server.script = lambda call: (
        f"Answer: {call.letter_of('right')}" if call.role == "voter" and "number 7?" in call.prompt else None
    )
    full_project.run()
    address = (full_project.release / "report.html").as_uri()
    with chromium_page() as page:
        requests, problems = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: problems.append(message.text))  # a blocked request is logged here
        page.on("pageerror", lambda error: problems.append(error.message))
        page.goto(address)
        cards, count = page.locator("article"), page.locator("output").first
        expect(count).to_have_text("1 to 20 of 25")
        page.get_by_role("button", name="Next").first.click()
        expect(cards).to_have_count(5)

        page.get_by_label("Search").fill('"x<y AND z>w"')
        expect(cards).to_have_count(1)
        assert cards.locator(".question").inner_text() == MARKUP[0]
        assert set(cards.locator("td .text").all_inner_texts()) > set(MARKUP)
        assert cards.locator(".key .text").inner_text() == "right"
        expect(cards.get_by_text("generated", exact=True)).to_have_count(6)
        cards.locator("summary").click()
        expect(cards.get_by_text("<b>member</b>")).to_be_visible()
        expect(page.locator("#categories").get_by_text(MARKUP[1])).to_be_visible()

        page.get_by_label("Search").fill("")
        page.get_by_label("Subset", exact=True).select_option(label="Easy")
        expect(cards.locator(".question")).to_have_text(["Question number 7?"])
        page.get_by_label("Category").select_option(label=MARKUP[1])
        expect(count).to_have_text("No item matches.")
        assert (page.title(), page.locator("img").count()) == ("refresh: release report", 0)
        assert (requests, problems) == ([address], [])
