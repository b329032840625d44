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


@pytest.mark.parametrize(
    "line", ["5 × 3 ÷ 2 ± 1 µm", "£5 or €6", "Perché è così? città", "Ångström", "à la", "8 ÷ 2", "It’s 30°C"]
)
def test_a_few_western_signs_stay_western(line):
    text = f"question,A,B,answer\n{line},one,two,A\n"
    assert decode(text.encode("cp1252"), "q.csv")[:2] == (text, "cp1252")


def test_a_close_rival_is_shown_beside_the_guess():
    read = decode("question,A,B,answer\nWelche Stadt ist größer?,München,Köln,A".encode("mac_roman"), "q.csv")
    assert "As mac-roman, line 2 reads 'Welche Stadt ist größer?" in read.caution


def test_a_stated_encoding_holds_but_a_utf8_file_under_it_is_named():
    read = decode("naïve".encode(), "q.csv", "cp1252")
    assert read == ("naÃ¯ve", None, "q.csv looks like UTF-8, but was read as cp1252, as stated: line 1 reads 'naÃ¯ve'.")
    assert decode("naïve".encode("utf-8-sig"), "q.csv", "cp1252") == ("naïve", None, None)


def test_a_guess_at_a_settings_file_is_a_warning_that_shows_no_whole_line(tmp_path):
    (tmp_path / "params.yaml").write_bytes("{key: hush, credit: Gödel }".encode("cp1252"))
    with pytest.warns(UserWarning, match="cp1252 on a guess, as in 'Gödel'. Save"):
        assert "Gödel" in read_settings_text(tmp_path / "params.yaml", 100)


def test_utf8_with_one_bad_byte_is_not_read_as_something_else():
    with pytest.raises(InputError, match=r"q.csv, line 2: not utf-8"):
        decode("größer\n".encode() + b"caf\xe9", "q.csv")
