"""A stand-in for IBM Quantum on 127.0.0.1, which the real Runtime client can talk to."""

from contextlib import contextmanager

from qnm_hw.measure import clock
from qnm_hw.measure.ibm import account
from tests.stand_in.server import Server
from tests.stand_in.service import Service, VirtualClock


@contextmanager
def serving(monkeypatch):
    """Start a service, give this process an account on it, and share its virtual time."""
    service = Service(VirtualClock())
    with Server(service) as server:
        service.environment = server.environment
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(clock, "now", service.clock.now)
        monkeypatch.setattr(clock, "sleep", service.clock.sleep)
        try:
            yield service
        finally:
            account.lent_logins.clear()  # they point to this server's port
    assert not service.crashes, service.crashes[0]
