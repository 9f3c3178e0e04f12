import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import qnm_hw

ROOT = Path(__file__).parents[1]


def test_every_package_ships():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {
        ".".join(path.parent.relative_to(ROOT).parts).removeprefix("qnm_hw").strip(".")
        for folder in ("qnm_hw", "jobs", "migrations")
        for path in (ROOT / folder).rglob("__init__.py")
    }
    assert {name.removeprefix("qnm_hw").strip(".") for name in listed} == found


@pytest.mark.parametrize("name", qnm_hw.__all__)
def test_every_public_name_is_documented(name):
    assert getattr(qnm_hw, name).__doc__
    assert f"`{name}" in (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")


def test_help_loads_no_heavy_library():
    code = "import sys, qnm_hw.cli.main; print(*{name.split('.')[0] for name in sys.modules})"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "typer" in loaded
    assert not {"qiskit", "mitiq", "sklearn", "pandas", "matplotlib", "sqlalchemy", "numpy"} & set(loaded)


def test_an_unsupported_python_is_told_why():
    code = "import sys; sys.version_info = (3, 13, 0); import bootstrap; bootstrap.main([])"
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, cwd=ROOT, check=False
    )
    assert result.returncode == 1 and "Mitiq" in result.stderr
