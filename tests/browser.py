"""Open a local file in headless Chromium, over its DevTools pipe, and record what the page does."""

import json
import os
import shutil
import subprocess
from itertools import count

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--remote-debugging-pipe"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    "--host-resolver-rules=MAP * ~NOTFOUND",
    *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
]


def visit(page, profile, expression):
    """The addresses that the page asked for, its console's messages, and the expression's value in it."""
    redirected = ["timeout", "60", "sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
    arguments = [*redirected, CHROMIUM, *_FLAGS, f"--user-data-dir={profile}"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as browser:
        events, numbers, session, incoming = [], count(), {}, _messages(browser.stdout)

        def read_until(wanted):
            while not any(map(wanted, events)):
                events.append(next(incoming))
            return next(filter(wanted, events))

        def call(method, **params):
            number = next(numbers)
            message = {"id": number, "method": method, "params": params, **session}
            browser.stdin.write(json.dumps(message).encode() + b"\0")
            browser.stdin.flush()
            return read_until(lambda event: event.get("id") == number)["result"]

        target = call("Target.createTarget", url="about:blank")
        session.update(call("Target.attachToTarget", flatten=True, **target))
        for domain in ("Network", "Log", "Runtime", "Page"):
            call(f"{domain}.enable")
        call("Page.setLifecycleEventsEnabled", enabled=True)
        loader = call("Page.navigate", url=page.as_uri())["loaderId"]
        loaded = {"name": "load", "loaderId": loader}
        read_until(lambda event: loaded.items() <= event.get("params", {}).items())
        value = call("Runtime.evaluate", expression=expression, returnByValue=True)["result"]["value"]
        session.clear()
        call("Browser.close")

    def seen(*methods):
        return [event["params"] for event in events if event.get("method") in methods]

    requests = [params["request"]["url"] for params in seen("Network.requestWillBeSent")]
    return requests, seen("Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown"), value


def _messages(stream):
    rest = b""
    while chunk := stream.read1():
        *whole, rest = (rest + chunk).split(b"\0")
        yield from map(json.loads, whole)
