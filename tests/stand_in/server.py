"""The service's HTTP interface, and IBM Cloud's login, on a free port of 127.0.0.1."""

import json
import socket
import threading
import time
import traceback
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import jwt

from tests.stand_in.service import INSTANCES, Drop, HttpError

API = "/experimental/api/v1"  # the client rewrites any address that lacks "experimental"
_BLOCK = 1 << 16
_SIGNING_KEY = jwt.PyJWK({"kty": "oct", "alg": "HS256", "k": "a2tr" * 11})


class Server(ThreadingHTTPServer):
    def __init__(self, service):
        super().__init__(("127.0.0.1", 0), _Handler)
        # A small buffer, so that a slow link holds the sender up as a real one does.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BLOCK)
        self.service, self.lock, self.stopping = service, threading.Lock(), threading.Event()
        url = f"http://127.0.0.1:{self.server_port}"
        self.environment = {
            "IAM_URL": url,
            "GLOBAL_SEARCH_URL": url,
            "GLOBAL_CATALOG_URL": f"{url}/catalog",
            "QISKIT_IBM_URL": url + API,
            "QISKIT_IBM_TOKEN": service.token,
            "QISKIT_IBM_INSTANCE": INSTANCES["first"],
            "USAGE_DATA_OPT_OUT": "True",  # or the client inspects the whole stack for every request
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _answer(self):
        service, url = self.server.service, urlsplit(self.path)
        body = self._receive(int(self.headers.get("Content-Length", 0)))
        if body is None:
            return None
        path = url.path.removeprefix(API).strip("/").split("/")
        reads_job = self.command == "GET" and path[0] == "jobs"
        fault = service.read_faults.popleft() if reads_job and service.read_faults else None
        try:
            if service.clock.now() < service.down_until:
                raise Drop
            if path[-1] in service.broken:
                service.spoil("500")
            if fault == "hang":
                self.server.stopping.wait()
            if fault == "html":
                return self._send(200, b"<html>Sign in to use this network</html>")
            if fault:
                service.spoil(fault)
            with self.server.lock:
                service.advance()
                route = self._runtime if url.path.startswith(API) else self._cloud
                reply = route(service, path, parse_qs(url.query), body)
            return self._send(204 if reply is None else 200, reply or b"")
        except HttpError as error:
            return self._send(error.status, error.body)
        except Drop:
            return None
        except Exception:  # noqa: BLE001 - the test fails with it
            service.crashes.append(traceback.format_exc())
            return self._send(400, {"errors": [{"message": service.crashes[-1]}]})

    do_GET = do_POST = do_PATCH = do_DELETE = _answer

    def _receive(self, size):
        """The body at the link's speed, or None if it breaks off."""
        blocks = []
        while size and (block := self.rfile.read(min(size, _BLOCK))):
            time.sleep(8 * len(block) / self.server.service.upload_bits_a_second)
            blocks.append(block)
            size -= len(block)
        return None if size else b"".join(blocks)

    def _send(self, status, reply):
        data = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        with suppress(ConnectionError):  # the client was killed
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    def _cloud(self, service, path, _, body):
        match path:
            case ["identity", "token"]:
                if (key := parse_qs(body.decode())["apikey"][0]) != service.token:
                    raise HttpError(400, f"The API key {key} could not be found.")
                now = int(time.time())
                return {"access_token": jwt.encode({"iat": now, "exp": now + 3600}, _SIGNING_KEY)}
            case ["v3", "resources", "search"]:
                common = {"tags": [], "service_plan_unique_id": "plan", "doc": {"extensions": {"any": 1}}}
                return {"items": [common | {"crn": crn, "name": name} for name, crn in INSTANCES.items()]}
            case ["catalog", _]:
                return {
                    "overview_ui": {"en": {"display_name": service.plan}},
                    "metadata": {"pricing": {"type": "free" if service.plan == "open" else "paid"}},
                }
        raise HttpError(404)

    def _runtime(self, service, path, query, body):
        if not self.headers.get("Authorization", "").startswith("Bearer "):
            raise HttpError(401, "Not authorized.")
        instance, jobs = self.headers["Service-CRN"], service.jobs | service.dry_runs
        match self.command, *path:
            case "GET", "backends":
                return {"devices": service.devices("include_mocks" in query)}
            case "GET", "backends", name, "configuration":
                return service.chip(name).configuration | {"backend_name": name}
            case "GET", "backends", name, "properties":
                return service.chip(name).properties | {"asked_for": query.get("updated_before")}
            case "GET", "backends", name, "status":
                return {"state": True, "status": "active", "length_queue": service.chip(name).queue_length}
            case "GET", "instances", "usage":
                return service.usage()
            case "POST", "sessions":
                return service.open_session(json.loads(body))
            case "GET", "sessions", name:
                return service.describe_session(service.sessions[name])
            case "PATCH", "sessions", name:
                return service.close_session(service.sessions[name])
            case "POST", "jobs":
                service.requests.append(len(body))
                if len(body) > service.largest_request:
                    raise HttpError(413, "Request Entity Too Large")
                return service.submit(json.loads(body), instance)
            case "GET", "jobs":
                return service.listing(instance, query)
            case _, "jobs", name, *rest if name in jobs and jobs[name].instance == instance:
                actions = {"results": service.result, "metrics": service.metrics, "cancel": service.cancel}
                return (actions[rest[0]] if rest else service.describe)(jobs[name])
        raise HttpError(404, "Not found.")
