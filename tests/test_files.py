import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from qnm_hw.errors import InputError
from qnm_hw.files import InputFile, check_output, read_file, write_file, writing


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = write_file(tmp_path / "new" / "out.csv", "old")
    path.chmod(0o640)
    with pytest.raises(KeyboardInterrupt), writing(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [(file.name, file.read_text()) for file in path.parent.iterdir()] == [("out.csv", "old")]
    write_file(path, "new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o640)


def test_a_database_is_never_replaced_whatever_its_name(tmp_path):
    path = tmp_path / "out.csv"
    sqlite3.connect(path).execute("CREATE TABLE t (x)").connection.close()
    before = path.read_bytes()
    with pytest.raises(InputError, match="is a database"):
        write_file(path, "text")
    assert path.read_bytes() == before


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_recognised_under_another_name(tmp_path, link):
    table = write_file(tmp_path / "table.csv", "x\n1\n")
    link(table, tmp_path / "other.csv")
    with pytest.raises(InputError, match="would destroy"):
        check_output(tmp_path / "other.csv", [None, table])


def test_a_stored_input_is_recognised_after_an_edit_or_a_move(tmp_path):
    table = write_file(tmp_path / "data" / "table.csv", "x\n1\n")
    stored = [InputFile.at(table)]
    moved = write_file(tmp_path / "moved.csv", table.read_bytes())
    table.write_text("x\n2\n")
    for path, inputs in ((table, stored), (moved, stored), (table, [InputFile("../data/table.csv")])):
        with pytest.raises(InputError, match="would destroy"):
            check_output(path, inputs)
    write_file(write_file(tmp_path / "table.csv", "unrelated"), "replaced", stored)
    with pytest.raises(InputError, match="would destroy"):
        check_output(table.parent.rename(tmp_path / "elsewhere") / "table.csv", stored)


def test_a_pipe_is_written_to_and_stays_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        received = pool.submit(read_file, pipe, 100)
        write_file(pipe, "text")
    assert received.result() == b"text" and pipe.is_fifo()


def test_impossible_paths_are_refused_before_any_work(tmp_path):
    file = write_file(tmp_path / "file", "")
    for path in (tmp_path, file / "deep" / "out.csv", tmp_path / ("x" * 300)):
        with pytest.raises(InputError, match="Cannot write"):
            check_output(path)
