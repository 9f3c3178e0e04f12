"""The settings of a probe."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from qnm_hw import limits
from qnm_hw.spec.base import Table

WINDOW_US = 150.0  # the beats seen on IBM's qubits first reach zero between 15 and 130 µs
# The keys of `[measure]` that a probe takes. Folding, twirling or decoupling would change what a qubit does.
MEASURE_KEYS = ("qubits", "shots", "qpu_seconds", "max_qpu_seconds", "noise", "account", "instance")


class Probe(Table):
    """The delays of the Ramsey curves, and the state in which neighbours wait during them."""

    window_us: Annotated[float, Field(gt=0, le=limits.PROBE_WINDOW_US)] | None = Field(
        default=None,
        description=f"The longest Ramsey delay. {WINDOW_US:g} unless neighbours in + beat fast.",
    )
    times: Annotated[int, Field(ge=8, le=limits.PROBE_TIMES)] = Field(
        default=40, description="How many Ramsey delays."
    )
    neighbours: Literal["0", "+"] = Field(
        default="0", description="The state that neighbours wait in during the Ramsey curves: 0 or +."
    )

    @field_validator("neighbours", mode="before")
    @classmethod
    def _any_spelling(cls, state: Any) -> str:
        word = str(state).strip("|>⟩").lower()
        return {"zero": "0", "plus": "+"}.get(word, word)
