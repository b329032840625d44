import json
import re

import pytest
from playwright.sync_api import expect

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
    assert table_rows(report(full_project), "before-after")["Options an item"] == ["4.0", "10.0", "10.0"]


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
        page.get_by_label("Subset", exact=True).select_option(label="Not hard")
        expect(cards.locator(".question")).to_have_text(["Question number 7?"])
        page.get_by_label("Category").select_option(label=MARKUP[1])
        expect(count).to_have_text("No item matches.")
        assert (page.title(), page.locator("img").count()) == ("refresh: release report", 0)
        assert (requests, problems) == ([address], [])
