import pytest

from fairgate.errors import InputError
from fairgate.files import write_whole


@pytest.mark.parametrize("target", ["a file/below", "a folder"])
def test_a_failed_write_is_named_and_leaves_no_draft(tmp_path, target):
    (tmp_path / "a file").write_text("kept")
    (tmp_path / "a folder").mkdir()
    with pytest.raises(InputError, match=f"Cannot write .*{target}"):
        write_whole(tmp_path / target, "new")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a file", "a folder"]
    assert (tmp_path / "a file").read_text() == "kept"
