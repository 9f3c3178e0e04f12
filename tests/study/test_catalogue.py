"""Listing, naming and removing runs."""

import json
import re
import shlex
from pathlib import Path

import pytest

import qnm_hw
from qnm_hw import InputError, note, remove, rename
from qnm_hw.store.database import Database
from qnm_hw.store.runs import find_run
from tests.support import command, small_job, stored_counts


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def measured(name="scan", **settings):
    return qnm_hw.run({"name": name, **small_job(backend="aer", **settings)}, learn=False).id


def test_runs_list_with_the_settings_that_tell_them_apart(capsys):
    measured(), measured(overlap="bell"), measured("other", shots=64, account="mine")
    listed = json.loads(command(capsys, "runs", "--json")[1])
    assert [run["settings"] for run in listed] == [
        {"overlap": "inversion", "shots": 1024},
        {"overlap": "bell", "shots": 1024},
        {"shots": 64},
    ]
    assert "overlap=bell" in command(capsys, "runs")[1]


def test_a_run_is_found_by_its_name_unless_several_have_it(capsys):
    first, second = measured(), measured(seed=1)
    with pytest.raises(InputError, match=f"{second} on aer, {first} on aer"):
        find_run(Database(), "scan")
    assert command(capsys, "rename", first, "Figure 2")[0] == 0
    assert command(capsys, "note", "figure 2", "after \x1b[2Jrecalibration")[0] == 0
    assert [find_run(Database(), name).id for name in ("FIGURE 2", "scan", first[:6])] == [
        first,
        second,
        first,
    ]
    assert r"after \x1b[2Jrecalibration" in command(capsys, "runs")[1]
    assert measured() == first and note(first, "").note == ""
    with pytest.raises(InputError, match="not 'last'"):
        rename(first, "Last")


def test_counts_that_another_run_uses_go_only_with_it(capsys):
    first, second = measured(data={"values": [1, 2]}), measured(data={"values": [1, 2, 3]})
    before = stored_counts("qnm.db")
    with pytest.raises(InputError, match=f"also used by run {second}"):
        remove(first)
    assert stored_counts("qnm.db") == before
    assert command(capsys, "remove", first, second)[0] == 0
    assert not qnm_hw.runs() and not stored_counts("qnm.db")


@pytest.mark.parametrize("origin", [{}, {"device": "ibm_fez"}])
def test_counts_that_may_be_a_devices_are_never_removed(tmp_path, origin):
    (tmp_path / "c.csv").write_text("i,j,shots,successes\n0,0,100,98\n0,1,100,50\n1,1,100,97\n")
    runs = [measured(), qnm_hw.import_counts("c.csv", learn=False, **origin).id]
    with pytest.raises(InputError, match="never removed"):
        remove(runs)
    assert [run.id for run in qnm_hw.runs()] == runs


def test_the_manuals_example(capsys):
    page = (Path(__file__).parents[2] / "docs/publishing.md").read_text(encoding="utf-8")
    for line in re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1].splitlines():
        status, _, error = command(capsys, *shlex.split(line)[1:])
        assert status == 0, error
    assert not qnm_hw.runs()
    assert [run.note for run in qnm_hw.runs("colleague.db")] == ["The noiseless reference"]
    for column in Path("overlaps.csv").read_text().partition("\n")[0].split(","):
        assert f"`{re.sub('_j$', '_i', column).removesuffix('_stderr')}`" in page
