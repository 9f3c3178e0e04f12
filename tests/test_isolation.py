"""The guard is shown the audit events that sockets raise; no socket is opened towards the outside."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

ELSEWHERE = "192.0.2.1"  # reserved for documentation
ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "event",
    [
        ("socket.connect", None, (ELSEWHERE, 443)),
        ("socket.sendto", None, ("2001:db8::1", 53, 0, 0)),
        ("socket.getaddrinfo", "service.invalid", 443, 0, 0, 0),
        ("socket.gethostbyname", b"service.invalid"),
    ],
)
def test_other_hosts_are_refused(event):
    with pytest.raises(PermissionError, match="loopback only"):
        sys.audit(*event)


def test_loopback_is_reachable():
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as client,
    ):
        assert client.getpeername() == server.getsockname()


def test_subprocesses_are_guarded():
    code = f"import sys; sys.audit('socket.connect', None, ('{ELSEWHERE}', 443))"
    assert (
        "loopback only" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )


def test_the_users_account_and_proxy_are_hidden(tmp_path):
    (tmp_path / ".qiskit").mkdir()
    user = {"HOME": str(tmp_path), "QISKIT_IBM_TOKEN": "made-up", "https_proxy": "http://127.0.0.1:1"}
    code = (
        "from tests.isolation import *; home = isolate();"
        "print(Path('~/.qiskit').expanduser().exists(),"
        "{'QISKIT_IBM_TOKEN', 'https_proxy'} & set(os.environ))"
    )
    seen = subprocess.check_output([sys.executable, "-c", code], env=os.environ | user, cwd=ROOT, text=True)
    assert seen.split() == ["False", "set()"]
    assert Path.home().name.startswith("qnm-home-")
