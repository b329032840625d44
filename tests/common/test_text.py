"""Bytes to text: every Unicode form is read in silence, and any other reading is shown."""

import pytest

from benchrefresh import InputError, ingest
from benchrefresh.common.text import decode, read_settings_text

QUESTIONS = {
    "cp1251": "Какой из этих городов является столицей страны и стоит на большой реке?",
    "koi8_r": "Какой из этих городов является столицей страны и стоит на большой реке?",
    "cp1253": "Ποια από αυτές τις πόλεις είναι η πρωτεύουσα της χώρας και βρίσκεται στη θάλασσα?",
    "gb18030": "下面哪一个城市是这个国家的首都，并且在一条大河的旁边？",
    "cp950": "下面哪一個城市是這個國家的首都，並且在一條大河的旁邊？",
    "cp932": "次のうち、この国の首都であり、大きな川のそばにある都市はどれですか？",
    "cp949": "다음 중 이 나라의 수도이며 큰 강 옆에 있는 도시는 어느 것입니까?",
    "cp1250": "Które z tych miast jest stolicą państwa i leży nad dużą rzeką?",
    "cp1252": "Quelle ville est la capitale du pays, située près d'une rivière?",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le"])
@pytest.mark.parametrize("question", ["Why?", QUESTIONS["gb18030"], QUESTIONS["cp1251"]])
def test_unicode_needs_no_setting_and_no_warning(encoding, question):
    text = f"question,A,B,answer\n{question},x,y,A\n"
    assert decode(text.replace("\n", "\r\n").encode(encoding), "q.csv") == (text, None, None)


@pytest.mark.parametrize("encoding", QUESTIONS)
@pytest.mark.parametrize("count", [1, 30])
def test_a_legacy_encoding_is_named_with_a_line_and_the_setting(tmp_path, encoding, count, recwarn):
    path, question = tmp_path / "q.csv", QUESTIONS[encoding]
    path.write_bytes(("Why?;x;y;A\r\n" + f"{question};x;y;A\r\n" * count).encode(encoding))
    assert ingest(path, encoding=encoding)[1]["question"] == question
    assert not recwarn
    with pytest.warns(UserWarning, match=f"on a guess: line 2 reads .{question[:20]}.*--encoding"):
        assert ingest(path)[1]["question"] == question


def test_utf8_outranks_a_stated_encoding_and_is_named():
    assert decode("naïve".encode(), "q.csv", "cp1252") == ("naïve", None, "q.csv is UTF-8, and was not read as cp1252.")


def test_a_settings_file_may_rest_on_a_guess_only_in_its_comments(tmp_path):
    (path := tmp_path / "params.yaml").write_bytes("name: quiz  # for the café".encode("cp1252"))
    assert read_settings_text(path, 100).startswith("name: quiz")
    path.write_bytes("{key: hush, credit: Gödel }".encode("cp1252"))
    with pytest.raises(InputError, match=r"so 'G.del' is a guess\. Save it as UTF-8"):
        read_settings_text(path, 100)


def test_a_run_stops_on_a_guess_until_the_encoding_is_named(project):
    question = QUESTIONS["cp1252"]
    (project.root / "data/source/q.csv").write_bytes(f"{question};x;y;A\n".encode("cp1252"))
    (project.root / "data/answers/m.csv").write_text("source_id,m\nq:0,A\n")
    project.params["sources"] = [{"path": "data/source/q.csv"}]
    project.panel |= {"max_correct": 0, "members": [{"answers": "data/answers/m.csv"}]}
    with pytest.raises(InputError, match=r"line 1 reads .Quelle ville.*`encoding: "):
        project.run()
    project.params["sources"][0]["encoding"] = "cp1252"
    project.run()
    assert project.by_id()["q:0"]["question"] == question
