"""Pictures in a release: its columns, the models that do not see them, and the report."""

import shutil

import datasets
import pytest
from PIL import Image
from playwright.sync_api import expect

import benchrefresh
from benchrefresh.common.files import write_csv
from benchrefresh.release.contents import open_release
from benchrefresh.release.report import page as report_page
from browser import chromium_page, firefox_result
from helpers import ProjectFolder, read_csv, records, succeed
from panels import table

COUNT = 24


def answers(project, name, letters):
    """Keys are all A. `letters` gives an item's answers."""
    models = [f"{name}{n}" for n in range(len(letters(0)))]
    write_csv(
        project.root / f"data/answers/{name}.csv", ["id", *models], ([f"q{n}", *letters(n)] for n in range(COUNT))
    )
    return [{"answers": f"data/answers/{name}.csv", "models": models}]


def pictured(root, without_pictures):
    project = ProjectFolder(root)
    for n in range(1, COUNT):
        Image.new("RGB", (600, 40), (n, 0, 0)).save(root / f"data/source/{n}.png")
    first, *rest = records(COUNT)
    project.set_source(
        [
            first,
            *(
                row | {"question": f"See <image 1>. {row['question']}", "image": f"{n}.png"}
                for n, row in enumerate(rest, 1)
            ),
        ]
    )
    project.panel |= {
        "members": answers(project, "m", lambda _: "ABC"),
        "without_pictures": answers(project, "blind", without_pictures),
    }
    project.run()
    return project


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(report_page, "IN_THE_PAGE", 1000)
        patch.setattr(report_page, "IN_A_PACK", 1000)
        return pictured(
            tmp_path_factory.mktemp("pictures") / "project", lambda n: {1: "AAA", 2: "ABC"}.get(n, "BCD")
        ).release


def answerable(release):
    return {row["source_id"] for row in table(release, "hard") if row["core_exclusion"] == "answerable_without_picture"}


def test_pictures_decode_in_datasets_and_outlive_the_project(release, tmp_path):
    alone = shutil.copytree(release, tmp_path / "alone")
    succeed("benchrefresh", "derive", alone, "--without", "m2", "-o", tmp_path / "derived")
    rows = datasets.load_dataset(str(tmp_path / "derived"), "core")["test"]
    assert [[each.getpixel((0, 0))[0] for each in row["images"]] for row in rows] == [
        [],
        *([n] for n in range(2, COUNT)),
    ]
    opened = open_release(tmp_path / "derived")
    assert [item.content_hash for item in opened.items] == opened.full["content_hash"].to_pylist()
    assert [item.pictures for item in opened.source_items] == [item.pictures for item in opened.items]
    assert benchrefresh.publish(alone, version="v1", folder=tmp_path / "out")


def test_an_item_that_is_solved_without_its_picture_leaves_core_and_a_lucky_one_stays(release):
    assert answerable(release) == {"q1"}
    best, *_ = read_csv(release / "tables/without_pictures.csv")
    assert (best["Hard (%)"], best["Core (%)"]) == ("8.7", "4.5")
    assert "## Without the pictures" in (release / "README.md").read_text()


@pytest.mark.parametrize(("solved", "left_out"), [(6, 0), (16, 16)])
def test_a_lone_model_counts_only_where_it_is_well_above_chance(tmp_path, solved, left_out):
    project = pictured(tmp_path / "project", lambda n: "A" if n <= solved else "B")
    assert len(answerable(project.release)) == left_out


@pytest.mark.live
def test_in_chromium_pictures_show_offline_in_their_places(release):
    with chromium_page(viewport={"width": 390, "height": 800}) as page:
        for name in ("q2", "q23"):
            page.goto(f"{(release / 'report.html').as_uri()}#item={name}")
            expect(page.locator(".question img")).to_have_js_property("naturalWidth", 600)
            assert page.evaluate("document.documentElement.scrollWidth") == 390


@pytest.mark.live
def test_in_firefox_the_report_works_from_a_file(release):
    shown = "[document.querySelector('.about a').textContent, document.images[0].naturalWidth].join()"
    assert firefox_result(f"{(release / 'report.html').as_uri()}#query=23", shown, "q23,600") == "q23,600"
