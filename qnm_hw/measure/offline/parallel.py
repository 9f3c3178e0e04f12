"""The former home of `simulate_runs`."""

from qnm_hw.measure.offline.running import simulate_runs

__all__ = ["simulate_runs"]
