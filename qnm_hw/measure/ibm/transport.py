"""The Runtime client's HTTP layer, made safe for paid work, and its failures sorted by what they mean."""

import io
import logging
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from qiskit.exceptions import QiskitError
from requests import PreparedRequest, RequestException, Response
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from qnm_hw.errors import QnmError
from qnm_hw.measure.ibm.states import Refused, Unavailable, Uncertain

# Timeouts, in seconds. The client itself sets no limit on most reads.
CONNECT_TIMEOUT = 30.0
READ_TIMEOUT = 60.0
SUBMIT_TIMEOUT = 300.0  # giving up here leaves a job in doubt
_CREDENTIALS = re.compile(r"(?:Bearer|apikey) [\w.~+/=-]+|eyJ[\w-]+\.[\w-]+\.[\w-]*|(?<=://)[^/@\s]+(?=@)")


def _is_refusal(status: int | None) -> bool:
    return status is not None and 400 <= status < 500 and status != 408


class Transport(HTTPAdapter):
    """An HTTP adapter that has timeouts, never retries a POST, and tracks whether a job may exist.

    The client's own adapter repeats a POST after a 502, which creates a second job.
    """

    def __init__(self, token: str) -> None:
        only_reads = Retry(
            total=1,
            allowed_methods={"GET"},
            status_forcelist=range(500, 600),
            raise_on_status=False,
            respect_retry_after_header=False,
        )
        super().__init__(max_retries=only_reads)
        self._token = token
        self._failure: Response | RequestException | None = None
        self._on_send: Callable[[], None] | None = None
        self._job_may_exist = False

    def send(self, request: PreparedRequest, *args: Any, **kwargs: Any) -> Response:
        submits = request.method == "POST" and request.path_url.endswith("/jobs")
        upload = None
        if submits:
            # The connect timeout bounds each write. A stream is written in blocks, and bytes in one go.
            content = request.body.encode() if isinstance(request.body, str) else request.body
            assert isinstance(content, bytes)
            request.body = upload = io.BytesIO(content)
            if self._on_send:
                self._on_send()
            self._job_may_exist = True
        kwargs["timeout"] = (CONNECT_TIMEOUT, SUBMIT_TIMEOUT if submits else READ_TIMEOUT)
        try:
            response = super().send(request, *args, **kwargs)
            _ = response.content  # a reply that breaks off fails here, where it is noted
        except RequestException as error:
            self._failure = error
            if upload and upload.read(1):  # the service cannot have had the whole request
                self._job_may_exist = False
            raise
        if not response.ok:
            self._failure = response
        if submits and _is_refusal(response.status_code):
            self._job_may_exist = False
        return response

    def redact(self, text: object) -> str:
        """One printable line without credentials: gateways echo requests in their error pages."""
        hidden = _CREDENTIALS.sub("[hidden]", str(text).replace(self._token, "[hidden]"))
        return " ".join("".join(c if c.isprintable() else " " for c in hidden).split())[:400]

    @contextmanager
    def calling(self, on_send: Callable[[], None] | None = None) -> Iterator[None]:
        """Turn what the client raises into `Unavailable`, `Uncertain` or `Refused`.

        The client hides statuses in text and swallows some failures, so this goes by what was seen on
        the wire. `on_send` is called just before a job leaves.
        """
        self._failure, self._on_send, self._job_may_exist = None, on_send, False
        try:
            with _quiet():
                yield
        except QnmError:
            raise
        except Exception as error:
            from_the_wire = self._failure is not None or self._job_may_exist
            if from_the_wire or isinstance(error, QiskitError | RequestException):
                raise self._meaning(error) from None
            raise

    def _meaning(self, error: Exception) -> Exception:
        failure = self._failure
        status = failure.status_code if isinstance(failure, Response) else None
        if isinstance(failure, Response):
            message = self.redact(f"HTTP {status}: {failure.text}")
        else:
            cause = f" {error.__cause__}" if error.__cause__ else ""
            message = self.redact(failure or f"{getattr(error, 'message', error)}{cause}")
        if self._job_may_exist:
            return Uncertain(message)
        if _is_refusal(status) and status != 429:
            return Refused(message, status)
        # The login does not pass through this adapter, and gives its trouble as the error's cause.
        origin = error.__cause__ or error
        if (
            failure is not None
            or isinstance(origin, RequestException)
            or getattr(origin, "status_code", 0) >= 500
        ):
            return Unavailable(message)
        return Refused(message)

    def require_no_outage(self) -> None:
        """Raise an outage that the last call hid: the client takes one to mean that there are no devices."""
        if self._failure is not None and not _is_refusal(getattr(self._failure, "status_code", None)):
            raise self._meaning(ConnectionError())


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence the client, whose warnings and log lines quote the service's replies unredacted."""
    loggers = [logging.getLogger(name) for name in ("qiskit_ibm_runtime", "ibm-cloud-sdk-core")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
