import pytest

from benchrefresh import InputError
from benchrefresh.common.files import Output


def test_an_output_replaces_only_what_its_command_last_wrote(tmp_path):
    path = tmp_path / "out.csv"
    for content in (b"first", b"second"):
        Output(path, "lint").write(content)
    with pytest.raises(InputError, match="is not as `audit` last wrote it"):
        Output(path, "audit")
    path.write_bytes(b"second, with my notes")
    with pytest.raises(InputError, match="was not overwritten"):
        Output(path, "lint")
