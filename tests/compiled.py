"""Setups that several tests share, compiled once."""

from functools import cache

from qnm_hw.measure.backends import fake_device
from qnm_hw.measure.compile.templates import compile_setup
from qnm_hw.physics.channel_states import channel_family
from qnm_hw.physics.channels import CHANNELS
from qnm_hw.physics.overlap_tests import OVERLAP_TESTS
from qnm_hw.spec import Measure

DEVICES = ["fake_manila", "fake_fez", "fake_brisbane"]  # cx, cz and ecr
device = cache(fake_device)


@cache
def compiled(backend, test, **measure):
    family = channel_family(CHANNELS["amplitude_damping"], with_environment=test == "inversion")
    return compile_setup(
        OVERLAP_TESTS[test].circuit(family), Measure(overlap=test, **measure), backend, True, device(backend)
    )
