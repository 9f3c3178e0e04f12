"""What the simulator's tests share."""

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from scipy.stats import chi2

from qnm_hw.measure.compile.templates import compile_setup
from qnm_hw.measure.offline.executor import OfflineExecutor
from qnm_hw.measure.offline.noise import Noise
from qnm_hw.physics.overlap_tests import OVERLAP_TESTS
from qnm_hw.physics.states import StateFamily
from qnm_hw.spec import Measure
from qnm_hw.work import REGISTER, Piece, Pub, Template, to_qpy
from tests.compiled import device

VALUES = np.array([[0.6, 2.2], [1.9, 1.7]])


def noise(backend, **settings):
    return Noise(device(backend), **settings)


def simulated(model, template, values, shots=0, seed=1, **options):
    piece = Piece((Pub(template, values),), shots, seed, 0.0)
    return OfflineExecutor(model, **options).run(piece)[0]


def template_of(gates, measured, tiles=1, rounds=1):
    circuit = QuantumCircuit(gates.num_qubits).compose(gates)
    circuit.add_register(ClassicalRegister(len(measured), REGISTER))
    circuit.measure(measured, circuit.clbits)
    return Template(to_qpy(circuit), 1.0, tiles, len(measured) // tiles, 0.0, rounds)


def templates_for(feature_map, backend, test="inversion", **measure):
    circuit = OVERLAP_TESTS[test].circuit(StateFamily.of(feature_map))
    settings = Measure(**{"zne_scales": [1], **measure})
    return compile_setup(circuit, settings, backend, True, device(backend)).templates


def all_pairs(samples):
    first, second = np.triu_indices(len(samples))
    return np.hstack([samples[first], samples[second]])


def chance_of_agreement(first, second):
    """Of two sets of histograms with equal totals, by a chi-squared test."""
    first, second = np.asarray(first, dtype=float), np.asarray(second, dtype=float)
    total = first + second
    statistic = (np.square(first - second)[total > 0] / total[total > 0]).sum()
    return chi2.sf(statistic, np.count_nonzero(total) - first[..., 0].size)
