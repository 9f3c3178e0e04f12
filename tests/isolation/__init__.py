"""Cuts a process and its children off from the network and from the user's IBM account."""

import os
import tempfile
from pathlib import Path

_SERVICE_VARIABLES = ("QISKIT_IBM_", "IAM_URL", "GLOBAL_SEARCH_", "GLOBAL_CATALOG_")


def isolate():
    """Returns the temporary home folder, which lasts as long as the returned object."""
    from tests.isolation import sitecustomize

    for name in list(os.environ):
        # A proxy on loopback would carry requests outside.
        if name.startswith(_SERVICE_VARIABLES) or name.lower().endswith("_proxy"):
            del os.environ[name]
    # Matplotlib takes seconds to rebuild its font cache in a new home.
    os.environ.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))
    home = tempfile.TemporaryDirectory(prefix="qnm-home-")
    credentials = Path(home.name, "ibm-credentials.env")
    credentials.touch()
    search_path = [str(Path(sitecustomize.__file__).parent), os.environ.get("PYTHONPATH")]
    os.environ.update(
        HOME=home.name,
        USERPROFILE=home.name,
        IBM_CREDENTIALS_FILE=str(credentials),
        NO_PROXY="*",
        PYTHONPATH=os.pathsep.join(filter(None, search_path)),
    )
    return home
