"""A setting is declared once, so job files, estimators and the command line cannot drift apart."""

import io
import pickle

import numpy as np
import pytest
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError
from qiskit_ibm_runtime import QiskitRuntimeService
from sklearn.base import clone

import qnm_hw
from qnm_hw.spec import Measure
from tests.databases import programs_0_2_0 as programs
from tests.databases.programs import CLASSES, ROWS
from tests.stand_in.service import INSTANCES, TOKEN
from tests.support import command


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_estimators_take_the_keys_of_a_job_file():
    kernel, classifier = qnm_hw.QuantumKernel(), qnm_hw.CircuitCentricClassifier()
    assert Measure.model_fields.keys() - kernel.get_params().keys() == {"qpu_seconds"}
    assert clone(classifier.set_params(rep_delay_us=100)).rep_delay_us == 100
    assert "Executions of each circuit." in qnm_hw.QuantumKernel.__doc__
    with pytest.raises(TypeError, match="shot"):
        qnm_hw.QuantumKernel(shot=10)


def test_an_option_is_judged_as_its_key_is(capsys):
    qnm_hw.CircuitCentricClassifier(starts=1).fit(ROWS, CLASSES).save("model.json")
    np.savetxt("rows.csv", ROWS, delimiter=",", header="a,b", comments="")
    predict = ("classifier", "predict", "model.json", "rows.csv", "--backend", "FAKE_Manila", "--plan")
    assert "1, 3\n" in command(capsys, *predict, "--zne-scales", "1,3", "--tiles", "auto")[1]
    status, _, err = command(capsys, *predict, "--tiles", "some")
    assert status == 2 and "tiles: 'some' is not allowed. It must be a valid integer or 'auto'." in err


def test_the_classifier_takes_a_simulator_with_its_own_noise():
    noise = NoiseModel()
    noise.add_all_qubit_readout_error(ReadoutError([[0.8, 0.2], [0.2, 0.8]]))
    model = qnm_hw.CircuitCentricClassifier(starts=1, structure="chain").fit(ROWS, CLASSES)
    exact = model.measure(ROWS).probabilities["raw"]
    found = model.set_params(backend=AerSimulator(noise_model=noise), zne_scales=[1]).measure(ROWS)
    assert found.probabilities["raw"] == pytest.approx(0.2 + 0.6 * exact, abs=0.02)


def test_the_classifier_takes_a_device_and_pickles_no_token(ibm):
    service = QiskitRuntimeService(
        token=TOKEN, url=ibm.environment["QISKIT_IBM_URL"], instance=INSTANCES["second"]
    )
    settings = {"backend": service.backend("ibm_manila"), "shots": 256, "zne_scales": [1], "yes": True}
    model = qnm_hw.CircuitCentricClassifier(starts=1, structure="chain", **settings).fit(ROWS, CLASSES)
    assert list(model.predict(ROWS)) == CLASSES
    assert [job.instance for job in ibm.jobs.values()] == [INSTANCES["second"]]
    assert TOKEN.encode() not in pickle.dumps(model)


class NamesSeen(pickle.Unpickler):
    def __init__(self, data):
        super().__init__(io.BytesIO(data))
        self.own = set()

    def find_class(self, module, name):
        if module.startswith("qnm_hw"):
            self.own.add((module, name))
        return super().find_class(module, name)


@pytest.mark.parametrize("name", sorted(programs.estimators()))
def test_an_estimator_pickles_as_plain_data_under_public_names(name, tmp_path):
    model, X, y = programs.estimators()[name]
    if name == "ridge_on_a_device":
        model.quantum_kernel.backend = "fake_manila"
    expected = programs.outputs(model.fit(X, y), X)
    reader = NamesSeen(pickle.dumps(model))
    (tmp_path / "qnm.db").unlink(missing_ok=True)
    assert programs.outputs(reader.load(), X) == pytest.approx(expected, abs=1e-12)
    assert reader.own and reader.own <= {("qnm_hw", public) for public in qnm_hw.__all__}
    assert not (tmp_path / "qnm.db").exists()
