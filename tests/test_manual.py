"""The manual's examples run, and its tables are complete."""

import json
import re
import shlex
from pathlib import Path

import pytest
import typer

import qnm_hw
from qnm_hw import spec
from qnm_hw.cli.main import app
from qnm_hw.store.schema import metadata
from tests.support import command, query

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))}


def text(page):
    return PAGES[page].read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", text(page), re.DOTALL)


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_commands(page, capsys):
    documents = {}
    for line in "".join(blocks(page, "sh")).splitlines():
        _, name, *arguments = shlex.split(line)
        status, out, err = command(capsys, name, *arguments, "--json")
        assert status == 0, err
        documents[name] = json.loads(out)
    return documents


def test_the_tutorial_goes_from_nothing_to_a_figure(capsys):
    Path("first.toml").write_text(*blocks("tutorial.md", "toml"))
    documents = run_commands("tutorial.md", capsys)
    exec(*blocks("tutorial.md", "python"), {})
    assert documents["plan"]["qpu_seconds"] <= 10 and documents["plan"]["rounds"] > 1
    narrow, close, wide = documents["predict"]["predictions"]
    assert narrow["interval"][0] < 0.195 < narrow["interval"][1] < 0.25
    assert [row["verdict"] for row in (narrow, close, wide)] == ["non-Markovian", "undecided", "Markovian"]
    causes = {row["qubit"]: row["causes"] for row in documents["probe"]["series"]}
    assert causes == {2: [], 3: ["two frequencies"], 4: ["slow noise"], 10: ["defect"]}
    assert (documents["probe"]["avoid"], documents["probe"]["need_echo"]) == ([10], [3, 4])
    assert Path("predictions.pdf").read_bytes().startswith(b"%PDF") and Path("first.html").exists()


def test_the_commands_and_the_query(capsys):
    documents = run_commands("reference.md", capsys)
    assert documents["plan"]["qpu_seconds"] <= 20
    assert all(f"`{key}`" in text("reference.md") for key in set(documents["run"]["results"][0]))
    assert len(query("qnm.db", *blocks("database.md", "sql"))) == 16


@pytest.mark.parametrize("page", ["README.md", "reference.md", "classifier.md", "baths.md", "process.md"])
def test_the_python_examples(page, capsys):
    for block in blocks(page, "python"):
        exec(block, {})
    assert capsys.readouterr().out
    assert page == "process.md" or qnm_hw.runs()[0].complete  # an estimate stores no run


def test_the_job_file_page_has_a_valid_job_and_every_key():
    Path("job.toml").write_text(*blocks("job-file.md", "toml"))
    assert qnm_hw.load_job("job.toml").measure.tiles == "auto"
    keys = {key for table in (spec.Data, spec.Measure, spec.Learn) for key in table.model_fields}
    assert {key for key in keys if f"`{key}`" not in text("job-file.md")} == {"imported"}


def test_every_command_and_table_is_listed():
    assert [
        name for name in typer.main.get_command(app).commands if f"`qnm {name}" not in text("reference.md")
    ] == []
    assert [name for name in metadata.tables if f"| `{name}` |" not in text("database.md")] == []


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
