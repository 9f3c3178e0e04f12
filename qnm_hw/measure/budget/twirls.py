"""How many twirled circuits a job sends, and among how many of them a row's shots are shared."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from qnm_hw.measure.budget.margins import JOB_GATES, round_gates
from qnm_hw.work import Template

# In this many copies of a round each gate meets every Pauli once, and in a quarter the usual errors cancel.
FULL_SET, SMALL_SET = 16, 4
# Rows that share a circuit share its residual coherent error, so all tiles get this many twirls together.
LEAST_DRAWS = 32
SHOTS_A_TWIRL = 128  # at the usual delay, its circuit then costs 6% of its shots
FEWEST_SHOTS_TO_SPLIT = 32  # with fewer, shot noise hides the scatter between twirls
MOST_PUBS = 128  # a job of 300 was seen to exhaust the service's memory


@dataclass(frozen=True)
class Twirls:
    """Each template is sent as `groups` times `each_row` circuits. Its rows are dealt among the groups."""

    each_row: int = 1
    groups: int = 1

    @classmethod
    def of(cls, templates: Sequence[Template], shots: int, cuts: int = 0) -> "Twirls":
        """Choose the twirls of a job that runs these templates with so many shots in each row.

        The halves of a job that was cut share its circuits as well as its rows.
        """
        rounds, tiles = templates[0].rounds, templates[0].tiles
        room = min(JOB_GATES // request_gates(templates, twirled=True), MOST_PUBS // len(templates))
        # Two twirls let their scatter be measured, where the rounds are too few to cancel it.
        least = 2 if rounds < SMALL_SET and shots >= FEWEST_SHOTS_TO_SPLIT else 1
        wanted = min(ceil(FULL_SET / rounds), max(shots // SHOTS_A_TWIRL, least))
        each_row = _power_of_two(min(wanted, room))
        circuits = max(ceil(FULL_SET / rounds), ceil(LEAST_DRAWS / tiles)) // 2**cuts
        circuits = _power_of_two(min(max(circuits, each_row, ceil(SMALL_SET / rounds)), room))
        return cls(each_row, circuits // each_row)

    @property
    def together(self) -> int:
        """How many of a row's twirls are balanced against each other, and so count as one draw."""
        return SMALL_SET if self.each_row > SMALL_SET else 1


def request_gates(templates: Sequence[Template], twirled: bool) -> int:
    """The instructions of one circuit for each template."""
    return sum(template.rounds * round_gates(template.one_round, twirled) for template in templates)


def _power_of_two(most: int) -> int:
    return 2 ** (max(most, 1).bit_length() - 1)
