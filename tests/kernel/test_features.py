"""Rows that are matched by name, and values that overflow."""

import numpy as np
import pandas as pd
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import zz_feature_map

import qnm_hw
from qnm_hw import InputError, QuantumKernel
from tests.support import small_job

TABLE = pd.DataFrame(np.random.default_rng(0).random((30, 2)), columns=["a", "b"])
SWAPPED = TABLE.iloc[0][["b", "a"]]


@pytest.fixture
def kernel(tmp_path):
    circuit = QuantumCircuit(2)
    circuit.ry(Parameter("a"), 0)
    circuit.ry(2 * Parameter("b"), 1)
    return QuantumKernel(circuit, backend="exact", db=tmp_path / "q.db")


@pytest.mark.parametrize("row", [SWAPPED, [SWAPPED]], ids=["alone", "in a list"])
def test_a_series_is_matched_by_name(kernel, row):
    assert kernel.evaluate(TABLE, row)[0, 0] == pytest.approx(1)
    assert qnm_hw.QKRR(kernel).fit(TABLE, TABLE.a).predict(row) == pytest.approx([TABLE.a[0]], abs=1e-3)


def test_a_series_follows_the_columns_of_the_other_side(kernel):
    names = {"a": "u", "b": "v"}
    assert kernel.evaluate(TABLE.rename(columns=names), SWAPPED.rename(names))[0, 0] == pytest.approx(1)


def test_a_series_of_values_to_predict_is_one_state_or_a_column(tmp_path):
    db = tmp_path / "q.db"
    qnm_hw.run(small_job(samples=25, backend="exact"), db)
    row = pd.Series({"day": 2.0, "Width": 0.5})
    for values, states in ((row, [0.5]), ([row, row], [0.5, 0.5]), (pd.Series([0.5, 0.6]), [0.5, 0.6])):
        assert [found["value"] for found in qnm_hw.predict("last", values, db).rows] == states


@pytest.mark.parametrize("backend", ["exact", "aer"])
@pytest.mark.parametrize("value", [1e8, 1e200, 10**400])
def test_angles_that_overflow_are_refused(tmp_path, backend, value):
    kernel = QuantumKernel(zz_feature_map(2), backend=backend, db=tmp_path / "q.db")
    with pytest.raises(InputError, match=r"overflows|too large"):
        kernel.evaluate([[value, value], [1, 2]])


def test_labels_and_kernel_functions_that_overflow_are_refused(kernel):
    with pytest.raises(InputError, match="overflow the errors"):
        qnm_hw.QKRR(kernel).fit(TABLE, 1e200 * TABLE.a)
    with pytest.raises(InputError, match="Lower offset or degree"):
        qnm_hw.QSVR(kernel, kernel="polynomial", offset=1000, degree=20).fit(TABLE, TABLE.a)
