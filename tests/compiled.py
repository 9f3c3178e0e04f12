"""Setups that several tests share, compiled once."""

from functools import cache

from qnm_hw.kernel.overlap import overlap_circuit
from qnm_hw.measure.backends import fake_device
from qnm_hw.measure.compile.templates import compile_setup
from qnm_hw.physics.channels import CHANNELS
from qnm_hw.physics.states import channel_family
from qnm_hw.spec import Measure

DEVICES = ["fake_manila", "fake_fez", "fake_brisbane"]  # cx, cz and ecr
device = cache(fake_device)


@cache
def compiled(backend, test, **measure):
    family = channel_family(CHANNELS["amplitude_damping"], with_environment=test == "inversion")
    return compile_setup(overlap_circuit(family, test), Measure(**measure), backend, True, device(backend))
