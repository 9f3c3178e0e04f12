"""pyproject.toml holds the settings. This only tells an unsupported Python why, which pip does not."""

import runpy

from setuptools import setup

runpy.run_path("bootstrap.py")["require_supported_python"]()
setup()
