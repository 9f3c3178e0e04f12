"""Lets a process reach loopback only. Python imports this at start-up when it is on PYTHONPATH."""

import ipaddress
import sys


def _host(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        address = arguments[1]
        return address[0] if isinstance(address, tuple) else None  # otherwise a Unix socket
    if event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        return arguments[0]
    return None


def _is_local(host):
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified


def _refuse_outside_hosts(event, arguments):
    if event.startswith("socket.") and (host := _host(event, arguments)):
        host = host.decode() if isinstance(host, bytes) else host
        if not _is_local(host):
            raise PermissionError(f"Tests may reach loopback only, not {host}.")


sys.addaudithook(_refuse_outside_hosts)
