import signal

import pytest

from tests.isolation import isolate

# At import, because the Runtime client notes the home folder when a test module first imports it.
_HOME = isolate()
# A shell's background jobs ignore Ctrl-C, and the tests that press it would wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_unconfigure():
    _HOME.cleanup()


@pytest.fixture
def ibm(monkeypatch):
    """A stand-in for IBM's service with an account on it, in virtual time. Its device is ibm_manila."""
    from tests.stand_in import serving

    with serving(monkeypatch) as service:
        yield service
