import numpy as np
import pandas as pd
import pytest

import qnm_hw
from qnm_hw.errors import InputError
from qnm_hw.physics.baths import BATHS
from qnm_hw.physics.baths.base import Bath, BathParameter
from qnm_hw.physics.revivals import summed_rises
from qnm_hw.study.data.dataset import load_dataset, suggest_times
from tests.support import command, small_job, write_job

TIMES = np.linspace(0, 6, 61)


def beat(time, rate, frequency):
    return np.exp(-rate * time) * np.cos(frequency * time)


def dataset(channel="amplitude_damping", **data):
    return load_dataset(qnm_hw.load_job({"data": {"channel": channel, **data}}))


def write_curves(path, curves):
    """Rows go in order of time, so that no sample's rows are together."""
    rows = [
        (name, t, np.real(c[k]), np.imag(c[k])) for k, t in enumerate(TIMES) for name, c in curves.items()
    ]
    pd.DataFrame(rows, columns=["sample", "time", "real", "imag"]).to_csv(path, index=False)
    return path


def test_a_new_bath_is_one_object_and_one_line(tmp_path, monkeypatch):
    def coherence(time, depth, frequency):
        return 1 - depth * np.sin(frequency * time) ** 2

    bath = Bath(
        "phase_damping",
        (BathParameter("depth", "d", (0.1, 0.9), 0.5), BathParameter("frequency", "ω", (0.6, 1.4), 1.0)),
        times=(0.6, 1.4),
        coherence=coherence,
        non_markovianity=lambda **values: summed_rises(coherence, 2.0, values),
    )
    monkeypatch.setitem(BATHS, "single_spin", bath)
    job = small_job(
        "phase_damping", data={"bath": "single_spin", "samples": 60}, backend="exact", design="landmarks"
    )
    assert qnm_hw.run(job, tmp_path / "db").recommended["r2"] > 0.99
    (row,) = qnm_hw.predict("last", {"frequency": 1.2, "depth": 0.6}, tmp_path / "db").rows
    assert row["prediction"] == pytest.approx(0.6 * np.cos(2.4) ** 2, abs=0.01)
    assert (row["value"], row["verdict"]) == ([0.6, 1.2], "non-Markovian")


@pytest.mark.parametrize(
    "spelling",
    [
        {"bath": "Lorentzian"},
        {"range": [0.1, 3]},
        {"bath": "lorentzian", "ranges": {"width": [0.1, 3]}, "time": [2]},
    ],
)
def test_spelling_out_the_default_bath_buys_nothing(tmp_path, spelling):
    first = qnm_hw.run(small_job(design="landmarks", backend="aer"), tmp_path / "db", learn=False)
    job = small_job(data={"samples": 6, **spelling}, design="landmarks", backend="aer")
    assert qnm_hw.run(job, tmp_path / "db", learn=False).id == first.id


def test_the_standard_landmarks_stay_those_of_stored_runs_and_a_wide_range_gets_more():
    test = qnm_hw.load_job({"data": {"channel": "phase_damping"}}).measure.test
    standard = dataset("phase_damping")
    middle = (standard.values.min() + standard.values.max()) / 2
    assert standard.landmarks(None, test).ravel() == pytest.approx([middle - 1.8, middle, middle + 1.8])
    assert len(dataset("phase_damping", values=[0.1, 0.2, 30, 31], time=0.05).landmarks(None, test)) == 5


def test_parameters_that_are_not_named_stay_fixed_and_more_samples_keep_the_first():
    narrow = dataset(bath="detuned_lorentzian", ranges={"detuning": [0, 1], "width": 0.2}, samples=3)
    assert narrow.names == ("detuning",) and narrow.labels[0] == pytest.approx(1 / np.expm1(np.pi / 3))
    few, many = (dataset("phase_damping", bath="ohmic", samples=n).parameter for n in (30, 600))
    assert (many[:30] == few).all() and len(np.unique(many, axis=0)) == 600


@pytest.mark.parametrize(
    "data", [{"time": 2.9}, {"time": 30.0}, {"channel": "phase_damping", "bath": "ohmic", "time": 2.0}]
)
def test_ambiguous_times_are_refused_and_the_suggested_ones_work(data):
    with pytest.raises(InputError, match=r"same state.*Use time = "):
        dataset(**data)
    times = suggest_times({"data": {"channel": "amplitude_damping", **data}})
    assert len(times) == len(dataset(**data | {"time": times}).names)


def test_times_are_accepted_where_equal_states_have_equal_labels_or_another_time_helps():
    dataset(time=2.7)
    dataset(range=[0.05, 3], time=[1.0, 4.0])


@pytest.mark.parametrize("overlap", ["inversion", "bell"])
def test_a_table_of_complex_curves_is_labelled_learnt_and_predicted(tmp_path, capsys, overlap):
    def curve(frequency):
        return beat(TIMES, 0.5, frequency) * np.exp(0.7j * TIMES)

    curves = {f"1.{k}0": curve(frequency) for k, frequency in enumerate(np.linspace(0, 1.5, 50))}
    write_curves(tmp_path / "c.csv", curves)
    data = {"curves": "c.csv", "time": 1.25}
    job = write_job(
        tmp_path / "j.toml", small_job(data=data, backend="exact", design="landmarks", overlap=overlap)
    )
    samples = load_dataset(qnm_hw.load_job(job))
    assert samples.arrays["sample"].tolist() == list(curves)
    assert samples.labels == pytest.approx([np.diff(abs(c)).clip(0).sum() for c in curves.values()])
    assert samples.values[0, 0] == pytest.approx([2 * np.arccos(np.exp(-0.625)), 0.875], abs=1e-5)
    assert command(capsys, "run", job, "--db", tmp_path / "db")[0] == 0

    new = write_curves(
        tmp_path / "new.csv", {"slow": curve(0.1), "fast": curve(1.2), "odd": curve(1.2).conj()}
    )
    slow, fast, odd = qnm_hw.predict("last", db=tmp_path / "db", curves=new).rows
    assert [row["verdict"] for row in (slow, fast, odd)] == ["Markovian", "non-Markovian", None]
    assert fast["interval"][0] < np.diff(abs(curve(1.2))).clip(0).sum() < fast["interval"][1] < 0.42


def test_a_table_too_coarse_for_its_zeros_is_reported(tmp_path, caplog):
    for frequency, reported in ((0.0, False), (5.0, True)):
        dataset(
            curves=write_curves(tmp_path / "c.csv", {k: beat(TIMES, k, frequency) for k in (1, 2)}), time=1.0
        )
        assert ("between two rows" in caplog.text) == reported


def test_rounding_in_a_table_is_no_revival(tmp_path):
    curves = {"turns": np.exp(1j * TIMES).round(4), "revives": beat(TIMES, 0.5, 1)}
    path = write_curves(tmp_path / "c.csv", {name: c.round(4) for name, c in curves.items()})
    assert dataset(curves=path, time=1.0).arrays["non_markovian"].tolist() == [False, True]


@pytest.mark.parametrize(
    ("rows", "time", "message"),
    [
        ("a,0,1\na,1,1.2\nb,0,1\nb,1,0.5", 1, "line 3.*over 1"),
        ("a,0,1\na,1,0.2\nb,0,1\nb,1,0.5\na,1,0.3", 1, "line 6.*same sample and time"),
        ("a,0,1\na,1,0.2\n,0,1", 1, "line 4.*no name"),
        ("a,0,1\na,2,0.2\nb,0,1\nb,1,0.5", 1, "'b' runs from time 0 to 1"),
        ("a,0,1\na,1,0.2\nb,0,1\nb,1,0.5", 2, "outside the curves"),
        ("a,0,1\na,1,0.2", 1, "one sample"),
        ("a,0,1\na,1,0.2\nb,0,1\nb,1,0.5", None, "time is missing.*Use time"),
        ("a,0,1\na,1,0.2\na,2,0.1\nb,0,1\nb,1,0.2\nb,2,0.7", 1, "same state.*Use time"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, rows, time, message):
    (tmp_path / "c.csv").write_text(f"sample,time,real\n{rows}\n")
    with pytest.raises(InputError, match=message):
        dataset(curves=tmp_path / "c.csv", time=time)


def test_a_python_function_is_a_bath(tmp_path):
    data = {
        "bath": beat,
        "ranges": {"frequency": [0.1, 1.5], "rate": 0.0},
        "span": 3.0,
        "time": 1.0,
        "samples": 40,
    }
    db = tmp_path / "db"
    qnm_hw.run(small_job("phase_damping", data=data, backend="exact"), db)
    (row,) = qnm_hw.predict("last", 0.8, db, bath=beat).rows
    assert row["prediction"] == pytest.approx(abs(np.cos(2.4)), abs=0.01)
    with pytest.raises(InputError, match="Pass it again"):
        qnm_hw.predict("last", 0.8, db)
    with pytest.raises(InputError, match="not the function"):
        qnm_hw.predict("last", 0.8, db, bath=lambda time, rate, frequency: beat(time, 0.1, frequency))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"bath": "ohmic"}, 'needs channel = "phase_damping"'),
        ({"bath": "detuned_lorenzian"}, "Did you mean 'detuned_lorentzian'"),
        ({"bath": 3}, "data.bath"),
        ({"ranges": {"widht": [1, 2]}}, "Did you mean 'width'"),
        ({"ranges": {"width": 1}}, "lets 0 parameters vary"),
        ({"ranges": {"width": [2, 1]}}, "smaller end"),
        ({"ranges": {"width": [1, 2]}, "range": [1, 2]}, "takes the place"),
        ({"bath": "detuned_lorentzian", "range": [1, 2]}, "Write ranges"),
        ({"bath": "detuned_lorentzian", "ranges": {"width": [0, 3]}}, "from 0.01 to"),
        ({"span": 3}, "for a Python function"),
        ({"bath": beat, "ranges": {"rate": [0, 1]}}, "span"),
        ({"bath": beat, "ranges": {"rate": [0, 1]}, "span": 1, "time": 1}, "frequency"),
        ({"bath": beat, "ranges": {"rate": [-1, 1], "frequency": 0}, "span": 1, "time": 1}, "never exceeds"),
    ],
)
def test_a_bad_bath_is_refused_with_its_cause(data, message):
    with pytest.raises(InputError, match=message):
        dataset(**data)
