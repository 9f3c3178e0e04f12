"""Jobs on simulators. docs/simulation.md describes the noise models and the ways to the counts."""
