"""Set up .venv with nothing but Python, then run the main job or the tests.

python3 bootstrap.py         # the main job
python3 bootstrap.py test    # the tests; further arguments go to pytest
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin") / "python"


def require_supported_python() -> None:
    if sys.version_info[:2] not in ((3, 11), (3, 12)):
        sys.exit(
            f"qnm-hw needs Python 3.11 or 3.12, and this is {sys.version.split()[0]}. Mitiq, which does the "
            "error mitigation, runs on those two only. Repeat the command with python3.12 or python3.11."
        )


def python(*arguments: str) -> None:
    status = subprocess.call([str(PYTHON), *arguments], cwd=ROOT)
    if status:
        sys.exit(status)


def install(extras: str) -> None:
    """Skipped while pyproject.toml is as it was at the last installation."""
    stamp, wanted = ENVIRONMENT / f"installed{extras}.toml", (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print("Installing into .venv; this takes a few minutes, once.", file=sys.stderr)
    venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    python("-m", "pip", "install", "--quiet", "--editable", f".{extras}")
    stamp.write_bytes(wanted)


def main(arguments: "list[str]") -> None:
    require_supported_python()
    if not arguments:
        install("")
        python("-m", "qnm_hw", "run", "jobs/amplitude_damping.toml")
    elif arguments[0] == "test":
        install("[test]")
        python("-m", "pytest", "--numprocesses=auto", "--dist=loadfile", *arguments[1:])
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(sys.argv[1:])
