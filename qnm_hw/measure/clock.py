"""The job manager's sense of time. Call these through the module: tests put virtual time here."""

from time import sleep
from time import time as now

__all__ = ["now", "sleep"]
