"""A number with its 95% interval, as results and their JSON give it."""

from typing import Any, NamedTuple


class MeasuredValue(NamedTuple):
    """An estimate and its 95% interval. Where a quantity does not apply, results hold None instead."""

    value: float
    interval: tuple[float, float]

    def scaled(self, factor: float) -> "MeasuredValue":
        """The same in another unit. The factor is positive."""
        return MeasuredValue(factor * self.value, (factor * self.interval[0], factor * self.interval[1]))

    def as_json(self) -> dict[str, Any]:
        return {"value": float(self.value), "interval": [float(end) for end in self.interval]}

    def __format__(self, spec: str) -> str:
        """As in "31.0 (30.2 to 31.9)"; the format applies to all three numbers."""
        value, low, high = (format(number, spec or ".3g") for number in (self.value, *self.interval))
        return f"{value} ({low} to {high})"
