import json
import re
from html import unescape

import pytest
from playwright.sync_api import expect

import benchrefresh
from benchrefresh.release.report.formulas import typeset
from browser import chromium_page
from helpers import read_csv, records
from panels import table as table_of
from panels import varied_project

MARKUP = (
    "</script><script>document.title='run'</script><!--",
    '<img src="http://127.0.0.1:9/a.png" onerror="document.title=`run`">',
    "x<y and z>w, List<T>, &amp; $5 and $10",
)


def report(project):
    return (project.release / "report.html").read_text()


def table_rows(html, name):
    table = re.search(rf'<table (?:id|data-table)="{name}"[^>]*>(.*?)</table>', html, re.DOTALL)[1]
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
        "Awaiting a decision": ["−1"],
        "Full": ["2"],
        "Hard": ["2"],
        "Under suspicion until people confirm it": ["−2"],
        "Core": ["0"],
    }
    assert [row[2] for row in table_rows(report(project), "sets").values()] == ["–", "17.5%", "17.5%", "21.2%"]


def test_the_gate_is_told_in_the_points_of_its_table(full_project):
    full_project.set_source(records(40))
    full_project.run()
    html = report(full_project)
    assert [row[1] for row in table_rows(html, "sets").values()][1:] == ["10.0", "10.0", "4.0"]
    lead = re.search(r"lead over chance is (\S+) points with the released", html)[1]
    rows = html.partition("The expanded items, with the released options")[2].partition("</table>")[0]
    assert lead == max(re.findall(r'"n">([+−][\d.]+)<', rows), key=lambda each: float(each.replace("−", "-")))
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
    assert set(re.findall(r'<td>([^<]*)<span class="tag warn">above chance', report(project))) == {
        "The longest option",
        "Boosted trees",
    }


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


def assert_one_computation(release):
    """The card and the report show the figures of tables/, and those are the items'."""
    html, card = ((release / name).read_text() for name in ("report.html", "README.md"))
    for path in (release / "tables").glob("*.csv"):
        written = [[cell or "–" for cell in row.values()] for row in read_csv(path)]
        markdown = path.with_suffix(".md").read_text().partition("\n\n")[2]
        shown = [line.strip("| ").replace("\\", "").split(" | ") for line in markdown.splitlines()[2:]]
        assert [[cell.removesuffix("%") for cell in row] for row in shown] == [
            [cell.removesuffix("%") for cell in row] for row in written
        ]
        assert markdown in card or path.stem in ("items_by_source", "items_by_category", "issues")
        if written and path.stem != "core":
            table = re.search(rf'data-table="{path.stem}".*?</table>', html, re.DOTALL)[0]
            assert list(map(unescape, re.findall(r'data-label="[^"]*">([^<]*)', table))) == [
                cell for row in shown for cell in row
            ]
    sets, funnel = table_rows(html, "sets"), table_rows(html, "funnel")
    for name in ("Core", "Hard", "Full"):
        assert [sets[name][0]] == funnel[name] == [str(len(table_of(release, name.lower())))]
    assert [sets["Source"][0]] == funnel["Source records"] == [str(len(table_of(release, "ledger")))]


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """With a holdout. In v1.1 an item is rekeyed, and `derived` is v1.0 less a member."""
    folder = tmp_path_factory.mktemp("versions")
    project = varied_project(folder / "project")
    project.params["holdout"] = "20%"
    project.params["sources"][0] |= {"credit": "A made-up author", "license": "MIT"}
    project.run()
    benchrefresh.publish(project.release, version="v1.0", folder=folder, provisional=True)
    benchrefresh.derive(folder / "v1.0", folder / "derived", without=["m5"])
    benchrefresh.fix(
        project.rows("hard")[0]["source_id"], project.root, key="B", note="Elms, says the atlas.", reviewer="Kim"
    )
    project.run()
    benchrefresh.publish(project.release, version="v1.1", folder=folder, provisional=True)
    return folder


@pytest.mark.parametrize("name", ["v1.0", "v1.1", "derived", "project/data/private"])
def test_the_report_the_card_and_the_tables_agree(versions, name):
    assert_one_computation(versions / name)


@pytest.mark.live
def test_in_chromium_a_derived_report_says_what_it_is_and_a_new_version_what_is_new(versions):
    with chromium_page(viewport={"width": 390, "height": 800}) as page:
        page.goto((versions / "derived/report.html").as_uri() + "#review=pending")
        expect(page.locator("h1")).to_have_text("Derived from refresh, version v1.0")
        for words in ("member m5 was removed", "provisional", "A made-up author; licence: MIT"):
            expect(page.locator("header")).to_contain_text(words)
        counted = re.findall(r"of (\d+) answers", page.locator("#found").inner_text())
        assert max(map(int, counted)) == 4
        assert page.evaluate(
            "[...document.querySelectorAll('td')].every((td) => td.getBoundingClientRect().right <= 390)"
        )

        page.goto((versions / "v1.1/report.html").as_uri())
        expect(page.locator("#news")).to_contain_text("Rekeyed: 1")
        expect(page.locator("#news").get_by_role("link", name="changelog")).to_have_attribute("href", "CHANGELOG.md")
        for words in ("new since v1.0", "Fault: wrong key", "Elms, says the atlas."):
            expect(page.locator("#errata")).to_contain_text(words)
        page.get_by_role("link", name="Browse these items").click()
        expect(page.locator("article", has_text="rekeyed since v1.0")).to_have_count(1)
    assert "member m5 was removed" in (versions / "derived/README.md").read_text()


@pytest.mark.live
def test_in_chromium_the_address_holds_the_list_and_back_returns_to_the_place(project):
    rows = records(45)
    rows[44]["question"] = "Is Schrödinger’s cat “alive”?"
    project.set_source(rows)
    project.run()
    address = (project.release / "report.html").as_uri()
    with chromium_page() as page:
        page.goto(f"{address}#item=q")
        cards, count, search = page.locator("article"), page.locator("output").first, page.get_by_label("Search")
        expect(count).to_contain_text("No item has the id “q”")
        search.fill("schrodinger's")
        expect(cards.locator(".about a")).to_have_text(["q44"])
        search.fill("number")
        page.get_by_label("Order").select_option("right")
        page.get_by_role("button", name="Next").first.click()
        page.locator("nav").get_by_role("link", name="Review").click()
        assert page.url == f"{address}#query=number&order=right&page=2"
        page.reload()
        expect(count).to_have_text("21 to 40 of 44")
        link = cards.nth(15).locator(".about a")
        link.scroll_into_view_if_needed()
        place = page.evaluate("scrollY")
        link.click()
        expect(cards).to_have_count(1)
        page.go_back()
        expect(count).to_have_text("21 to 40 of 44")
        assert page.evaluate("scrollY") == place > 3000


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
        found = {"q1": "Key changed", "q3": "Dropped in review", "q4": "Awaiting a decision", "twin": "it repeats q5"}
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
            expect(subset).to_have_value("easy")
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
