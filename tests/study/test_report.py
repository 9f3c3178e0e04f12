import html
import re

import numpy as np
import pytest
from matplotlib.figure import Figure

import qnm_hw
from tests.browser import CHROMIUM, visit
from tests.support import command, small_job

NAME = "<script>alert(1)</script> [bold] $x^$"
FIGURES = ["predictions", "gram_error", "spectrum", "zne", "chip", "readout"]
JOB = {
    "name": NAME,
    **small_job(samples=25, zne_scales=[1, 3], shots=8192, instance="crn:mine", learn={"rounding": 0}),
}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    db = tmp_path_factory.mktemp("report") / "q.db"
    return db, qnm_hw.run(JOB, db), qnm_hw.write_report("last", db.with_name("report.html"), db)


def sections(page):
    return re.findall(r'<section id="(\w+)"', page.read_text(encoding="utf-8"))


def test_the_page_opens_with_the_answer(stored):
    _, result, page = stored
    opening = html.unescape(page.read_text(encoding="utf-8").partition("<section")[0])
    assert "Simulated under the noise model of fake_manila. No device was used." in opening
    assert f"{result.info.executions:,} executions" in opening
    assert f"{result.recommended['mse']:.1e}".replace("e-0", "e-") in opening
    assert sections(page) == ["scores", *FIGURES, "repeat", "methods"]


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_a_browser_shows_the_page_without_error_or_request(stored, tmp_path):
    page = stored[2]
    seen = "[document.querySelector('h1').innerText, [...document.images].map(i => i.naturalWidth > 0)]"
    requests, console, (title, images) = visit(page, tmp_path, seen)
    assert [address for address in requests if not address.startswith("data:")] == [page.as_uri()]
    assert console == []
    assert title == NAME and images == [True] * len(FIGURES)


def methods_of(page):
    return html.unescape(page.read_text(encoding="utf-8").partition('id="methods"')[2])


def test_the_methods_state_and_cite_what_the_run_used_and_nothing_else(stored, tmp_path):
    text = methods_of(stored[2])
    for used in (
        "simulated",
        "25 samples",
        "8,192 shots",
        "noise scales 1, 3",
        "linear extrap",
        "r = 0",
        "Temme",
    ):
        assert used in text
    assert not re.search("twirl|Nyström|decoupl|flipped|tiles", text)
    numbers = {int(number) for some in re.findall(r"\[([\d, ]+)\]", text) for number in some.split(",")}
    assert numbers == set(range(1, text.count("<li>") + 1))

    job = small_job(
        samples=25,
        backend="aer",
        overlap="bell",
        design="landmarks",
        shots=50_000,
        learn={"kernel": "linear"},
    )
    qnm_hw.run(job, tmp_path / "q.db")
    other = methods_of(qnm_hw.write_report("last", tmp_path / "r.html", tmp_path / "q.db"))
    assert all(used in other for used in ("Bell-basis test", "Cincio", "Nyström", "kernel k + 0.1"))
    assert not re.search("Mitiq|extrapolation|Readout", other)


def test_a_tex_file_has_the_methods_and_tables(stored, tmp_path, capsys):
    db, result, _ = stored
    assert command(capsys, "report", "last", "--out", tmp_path / "r.tex", "--db", db)[0] == 0
    text = (tmp_path / "r.tex").read_text(encoding="ascii")
    assert result.with_all_rows().latex() in text and r"\$x{\textasciicircum}\$" in text
    keys = {key for some in re.findall(r"\\cite{(.*?)}", text) for key in some.split(",")}
    assert keys == set(re.findall(r"\\bibitem{(.*?)}", text)) > {"temme2017"}


def test_a_name_stays_text_in_page_notebook_and_terminal(stored, capsys):
    db, result, page = stored
    for markup in (page.read_text(encoding="utf-8"), result._repr_html_()):
        assert "<script" not in markup and NAME in html.unescape(markup)
    assert NAME in command(capsys, "compare", "last", "--db", db)[1]


def test_the_pages_job_file_is_the_run(stored, tmp_path):
    db, result, page = stored
    path = tmp_path / "job.toml"
    listing = re.findall(r"<pre>(.*?)</pre>", page.read_text(encoding="utf-8"), re.DOTALL)[-1]
    path.write_text(html.unescape(listing), encoding="utf-8")
    assert qnm_hw.plan(path, db).run == result.id
    assert "crn:mine" not in page.read_text(encoding="utf-8")


def test_figures_are_labelled_and_show_the_runs_numbers(stored):
    db, result, _ = stored
    figures = qnm_hw.figures(db=db)
    assert list(figures) == FIGURES
    for name, figure in figures.items():
        assert isinstance(figure, Figure) and "fake_manila (simulated)" in figure.texts[0].get_text()
        labelled = any(a.get_xlabel() for a in figure.axes) and any(a.get_ylabel() for a in figure.axes)
        assert labelled or name == "chip"
    error = figures["gram_error"].axes[0].images[0].get_array()
    assert np.sqrt(np.mean(error**2)) == pytest.approx(result.overlaps[0]["gram_rmse"])
    assert figures["readout"]._repr_png_().startswith(b"\x89PNG")


def test_an_untrained_run_at_several_times_saves_its_figures(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    job = small_job(data={"samples": 3, "time": [1.0, 2.0]}, backend="exact")
    run = qnm_hw.run(job, learn=False)
    assert command(capsys, "report", "last", "--figures", "out")[0] == 0
    page = tmp_path / f"report-{run.id}.html"
    assert sections(page) == ["scores", "gram_error", "repeat", "methods"]
    assert "No model was trained" in page.read_text(encoding="utf-8")
    assert (tmp_path / "out" / "gram_error.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--out", "report.pdf"], "End its name in .html"), (["--format", "pfd"], "Did you mean 'pdf'")],
)
def test_bad_options_are_refused(stored, capsys, options, message):
    status, _, error = command(capsys, "report", "last", "--db", stored[0], *options)
    assert status == 2 and message in error


def test_a_devices_run_says_so_although_it_has_no_gram_matrix(ibm, tmp_path):
    db = tmp_path / "q.db"
    job = small_job(samples=2, backend="ibm_manila", shots=64, learn={"baselines": True})
    run = qnm_hw.run(job, db, learn=False, yes=True)
    page = qnm_hw.write_report(run.baselines.info.id, tmp_path / "page.html", db)
    text = page.read_text(encoding="utf-8")
    assert "Measured on the device ibm_manila." in text and "imulated" not in text
    assert any(job_id in text for job_id in ibm.jobs)
    assert (
        sections(page) == ["chip", "readout", "repeat", "methods"]
        and f"See the report of run {run.id}" in text
    )


def test_imported_counts_claim_no_origin(tmp_path):
    db, counts = tmp_path / "q.db", tmp_path / "counts.csv"
    counts.write_text("i,j,shots,successes\n0,0,100,97\n0,1,100,60\n1,1,100,98\n")
    qnm_hw.import_counts(counts, db=db)
    page = qnm_hw.write_report("last", tmp_path / "page.html", db)
    text = page.read_text(encoding="utf-8")
    assert "Whether a device or a simulator gave them is not known" in text and "qnm run" not in text
    assert sections(page) == ["scores", "gram_error", "repeat", "methods"]


def test_a_users_circuit_gets_baselines_and_large_runs_are_thinned(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("qnm_hw.study.reports.sections.PLOTTED_SAMPLES", 30)
    monkeypatch.setattr("qnm_hw.study.reports.sections.MAPPED_SAMPLES", 20)
    qnm_hw.init()
    job = qnm_hw.load_job("thermal_damping.toml").measuring(backend="aer", design="landmarks")
    run = qnm_hw.run(job.changed(learn={"baselines": True, "repeats": 1, "rounding": 0}))
    assert run.baselines.best["r2"] > 0.9
    figures = qnm_hw.figures()
    points = {line.get_label(): len(line.get_xdata()) for line in figures["predictions"].axes[0].lines[1:]}
    assert set(points.values()) == {30} and any(label.startswith("projected kernel") for label in points)
    assert figures["gram_error"].axes[0].images[0].get_array().shape == (20, 20)
