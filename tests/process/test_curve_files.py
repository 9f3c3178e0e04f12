import json

import numpy as np
import pandas as pd
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector

from qnm_hw import limits
from qnm_hw.errors import InputError
from qnm_hw.process.curve_files import read_series
from qnm_hw.process.curves import curves_of
from tests.process.made_up import PHASES, TIMES, beat, counts, write

COUNTS = "time,prepared,basis,shots,ones"


def test_a_one_is_the_eigenvalue_minus_one_and_repeats_are_pooled(tmp_path):
    rows = [(5, "+", "x", 100, 20), (0, "+", "X", 100, 0), (5, "+", "X", 300, 80), (5, "−i", "Z", 10, 10)]
    (series,) = read_series(write(tmp_path, rows, "Time (ns),prepared,basis,shots,ones"))
    assert (series.name, series.unit, series.times.tolist()) == ("curves", "ns", [0, 5])
    values, stderr = series.bloch["+"]
    assert values[:, 0].tolist() == [1, 0.5] and np.isnan(values[:, 1:]).all()
    assert stderr[1, 0] == pytest.approx(np.sqrt(0.75 / 400), rel=0.01) and stderr[0, 0] > 0
    assert series.bloch["-i"].values[1, 2] == -1


def test_series_keep_their_names_their_order_and_their_own_times(tmp_path):
    rows = [("02", 3, 0.5), ("1", 1, 0.9), ("02", 0, 1.0)]
    first, second = read_series(write(tmp_path, rows, "series,time,distance"))
    assert (first.name, first.times.tolist(), first.distance.values.tolist()) == ("02", [0, 3], [1, 0.5])
    assert (second.name, second.times.tolist()) == ("1", [1])


def test_states_without_times_are_read_only_on_request(tmp_path):
    path = write(tmp_path, [(0.5, 0.1), (0.2, 0.3)], "x,y")
    assert [series.name for series in read_series(path, time_optional=True)] == ["line 2", "line 3"]
    with pytest.raises(InputError, match="time"):
        read_series(path)


@pytest.mark.parametrize("prepared", [["+"], ["-"], ["+i"], ["-i"], list(PHASES)])
def test_every_preparation_on_the_equator_gives_the_same_coherence(tmp_path, prepared):
    coherence = beat(TIMES) * np.exp(0.2j * TIMES)
    (series,) = read_series(write(tmp_path, counts(coherence, prepared=prepared, shots=10**8)))
    assert np.allclose(curves_of(series)[0].values @ [1, 1j], coherence, atol=1e-3)


def test_opposite_preparations_cancel_the_readouts_bias(tmp_path):
    rows = counts(beat(TIMES), prepared=["+", "-"], shots=10**8, errors=(0.0, 0.2))
    curve = curves_of(read_series(write(tmp_path, rows))[0])[0]
    assert np.allclose(curve.values @ [1, 1j], 0.8 * beat(TIMES), atol=1e-3) and not curve.bias.any()


@pytest.mark.parametrize(
    ("header", "good", "bad", "words"),
    [
        (COUNTS, "0,+,X,100,5", "1,+,X,100,101", "between 0 and shots"),
        (COUNTS, "0,+,X,100,5", "1,+,X,0,0", "at least 1"),
        (COUNTS, "0,+,X,100,5", "1,+,W,100,5", "basis is 'W'"),
        (COUNTS, "0,+,X,100,5", "1,up,X,100,5", "prepared is 'up'"),
        (COUNTS, "0,+,X,100,5", "-1,+,X,100,5", "negative"),
        (COUNTS, "0,+,X,100,5", "1,+,X,100,2.5", "whole number"),
        (COUNTS, "0,+,X,100000,5", "0,+,X,100,90", "very different"),
        ("time,x,y", "0,1,0", "1,7,0", "x is 7"),
        ("time,x,y", "0,1,0", "1,0.5,", "missing"),
        ("time,distance,stderr", "0,1,0.1", "1,0.5,-0.1", "negative"),
        ("series,time,distance", "a,0,1", ",1,0.5", "series is missing"),
    ],
)
def test_a_bad_row_is_named_by_its_line(tmp_path, header, good, bad, words):
    with pytest.raises(InputError, match=f"line 3.*{words}"):
        read_series(write(tmp_path, [[good], [bad]], header))


def test_too_many_times_are_refused(tmp_path):
    rows = [(k, 0.5) for k in range(limits.CURVE_TIMES + 1)]
    with pytest.raises(InputError, match="the limit is"):
        read_series(write(tmp_path, rows, "time,distance"))


def test_states_may_be_written_as_kets(tmp_path):
    rows = [(0, state, "x", 10, 1) for state in ("|+>", "|−⟩", "|+I>", "'-i")]
    (series,) = read_series(write(tmp_path, rows, "TIME,Prepared,Basis,Shots,Ones"))
    assert list(series.bloch) == ["+", "-", "+i", "-i"]


def test_two_qubits_are_never_pooled_into_one_curve(tmp_path):
    rows = [("monday", 3, 0, 0.9, 0), ("monday", 4, 0, -0.9, 0)]
    found = read_series(write(tmp_path, rows, "series,qubit,time,x,y"))
    assert [series.name for series in found] == ["monday 3", "monday 4"]
    with pytest.raises(InputError, match="line 2: another row"):
        read_series(write(tmp_path, rows, "series,device,time,x,y"))


def test_rows_with_an_echo_are_kept_apart_and_a_file_may_say_that_it_was_shuffled(tmp_path):
    rows = [
        ("a", 2, "ramsey", 0.5, 0, "true"),
        ("a", 2, "Echo", 0.9, 0, "true"),
        ("b", 2, "ramsey", 1, 0, ""),
    ]
    first, second = read_series(write(tmp_path, rows, "series,time_ms,sequence,x,y,shuffled"))
    assert (first.bloch["+"].values[0, 0], first.echo.bloch["+"].values[0, 0]) == (0.5, 0.9)
    assert (first.shuffled, second.shuffled, second.echo) == (True, False, None)
    assert first.times_us.tolist() == [2000]


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("time_ns,prepared,x,y", None),
        ("Delay (ns),Initial state,<X>,<Y>", None),
        ("t [ns],prep,⟨σx⟩,⟨σy⟩", None),
        ("tau_ns,prepared,exp_x,sigma_y", None),
        ("When (ns),prepared,I,Q", {"time": "When (ns)", "x": "I", "y": "Q"}),
        ("When,prepared,y,x", {"time_ns": "When", "x": "y", "y": "x"}),
    ],
)
def test_usual_headers_and_named_ones_read_alike(tmp_path, header, columns):
    path = write(tmp_path, [(5, state, 0.5, 0.25) for state in ("plus", "-X", "i+", "|L>", "g", "e")], header)
    for source in (path, pd.read_csv(path)):
        (series,) = read_series(source, columns=columns)
        assert list(series.bloch) == ["+", "-", "+i", "-i", "0", "1"] and series.unit == "ns"
        assert series.bloch["+"].values[0, :2].tolist() == [0.5, 0.25]


def test_a_population_is_the_decay_from_one_only_if_it_starts_there():
    frame = pd.DataFrame({"time": [0, 1], "P(1)": [0.9, 0.25], "stderr": 0.01})
    values, stderr = read_series(frame)[0].bloch["1"]
    assert values[:, 2] == pytest.approx([-0.8, 0.5]) and stderr[:, 2] == pytest.approx(0.02)
    assert read_series(frame.assign(basis="Y"))[0].bloch["+"].values[:, 1] == pytest.approx([-0.8, 0.5])
    with pytest.raises(InputError, match="do not start near the excited state"):
        read_series(frame.assign(time=[1, 0]))


def experiment_files(folder, analysis, points, shots=10**6):
    """The raw data and the analysis's table of qiskit-experiments, for points (time, series, P(1))."""
    entries, rows = [], []
    for time, series, share in points:
        ones = round(share * shots)
        metadata = {"xval": time * 1e-6} | ({"series": series} if series else {})
        entries.append({"counts": {"0": shots - ones, "1": ones}, "metadata": metadata})
        hits = shots - ones if analysis == "T2HahnAnalysis" else ones
        rows.append((time * 1e-6, (hits + 0.5) / (shots + 1), series or "exp_decay", "raw", shots, analysis))
        rows.append((time * 1e-6, 0.5, series or "exp_decay", "fitted", "", analysis))
    (folder / "data.json").write_text(json.dumps(entries))
    return folder / "data.json", write(folder, rows, "xval,yval,series_name,category,shots,analysis")


def test_the_curves_of_qiskit_experiments(tmp_path):
    def ramsey(phase):
        circuit = QuantumCircuit(1)
        circuit.sx(0)
        circuit.rz(phase, 0)
        circuit.sx(0)
        return Statevector(circuit).probabilities()[1]

    times = np.arange(8.0)
    decay = np.exp(-times / 4)
    points = [(t, name, ramsey(t - turn)) for t in times for name, turn in (("X", 0), ("Y", np.pi / 2))]
    for path in experiment_files(tmp_path, "RamseyXYAnalysis", points):
        (series,) = read_series(path)
        assert series.times_us.tolist() == times.tolist()
        assert series.bloch["+"].values[:, :2] @ [1, 1j] == pytest.approx(np.exp(1j * times), abs=1e-5)
    for path in experiment_files(tmp_path, "T1Analysis", zip(times, [""] * 8, decay, strict=True)):
        assert read_series(path)[0].bloch["1"].values[:, 2] == pytest.approx(1 - 2 * decay, abs=1e-5)
    for path in experiment_files(
        tmp_path, "T2HahnAnalysis", zip(times, [""] * 8, (1 - decay) / 2, strict=True)
    ):
        assert read_series(path)[0].distance.values == pytest.approx(decay, abs=1e-5)
    for path in experiment_files(tmp_path, "T2RamseyAnalysis", [(t, "", ramsey(t)) for t in times]):
        with pytest.raises(InputError, match="T2Ramsey"):
            read_series(path)
