import stat

import pytest

from relkeep.utils.atomic_write import PRIVATE_MODE, write_atomically


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def write_text(path, text, **options):
    with write_atomically(path, **options) as temporary_path:
        temporary_path.write_text(text)


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_existing_file_keeps_mode_and_symlink(tmp_path, mode):
    target = tmp_path / "target.txt"
    target.write_text("old")
    target.chmod(mode)
    link = tmp_path / "link.txt"
    link.symlink_to(target.name)
    write_text(link, "new")
    assert link.is_symlink()
    assert target.read_text() == "new"
    assert get_mode(target) == mode
    assert set(tmp_path.iterdir()) == {link, target}


def test_new_file_gets_default_or_requested_mode(tmp_path):
    (tmp_path / "reference").touch()
    write_text(tmp_path / "default", "text")
    write_text(tmp_path / "private", "text", new_file_mode=PRIVATE_MODE)
    assert get_mode(tmp_path / "default") == get_mode(tmp_path / "reference")
    assert get_mode(tmp_path / "private") == 0o600


def test_failed_write_keeps_old_content(tmp_path):
    path = tmp_path / "file.txt"
    path.write_text("old")
    with pytest.raises(RuntimeError), write_atomically(path) as temporary_path:
        temporary_path.write_text("partial")
        raise RuntimeError
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_overlapping_writes_use_separate_temporary_files(tmp_path):
    path = tmp_path / "file.txt"
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("outer")
        write_text(path, "inner")
    assert path.read_text() == "outer"


def test_error_names_the_requested_path(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"missing/file\.txt"):
        write_text(tmp_path / "missing/file.txt", "text")
