import numpy as np
import pytest

from qnm_hw.learning.intervals import half_widths
from qnm_hw.learning.likeness import Likeness, Profiles, Separations
from qnm_hw.learning.verdict import verdicts


def measured(points, rng, noise=0.002):
    """Smooth functions of the points, as overlaps with nine landmarks are."""
    points = np.reshape(points, (len(points), -1))
    overlaps = (
        1 + np.cos(points @ np.random.default_rng(0).normal(size=(points.shape[1], 9)) + np.arange(9))
    ) / 2
    return Profiles(rng.normal(overlaps, noise), np.full_like(overlaps, noise), np.zeros_like(overlaps))


def grid(*counts):
    return np.stack(np.meshgrid(*(np.linspace(0, 1, n) for n in counts)), axis=-1).reshape(-1, len(counts))


def test_intervals_cover_small_and_large_labels_alike():
    covered = []
    for rng in map(np.random.default_rng, range(20)):
        labels = rng.exponential(size=700) ** 2
        predicted = labels + rng.normal(size=700) * (0.002 + 0.03 * labels)
        widths = half_widths(predicted[None, :200], labels[:200], predicted[200:])
        inside = np.abs(predicted - labels)[200:] <= widths
        covered.append([inside.mean(), inside[labels[200:] > np.quantile(labels, 0.8)].mean()])
    assert np.mean(covered, axis=0) == pytest.approx([0.96, 0.96], abs=0.025)


@pytest.mark.parametrize("noise", [0, 0.002, 0.02])
@pytest.mark.parametrize(
    "samples",
    [
        grid(30),
        grid(30).repeat(3, axis=0),
        np.geomspace(1e-3, 1, 40)[:, None],
        grid(30, 4),
        np.random.default_rng(1).random((100, 2)),
    ],
    ids=["even", "repeated", "geometric", "uneven grid", "random"],
)
def test_ordinary_states_are_kept_and_far_ones_turned_away_at_any_spacing(samples, noise):
    rng = np.random.default_rng(2)
    known, ordinary = measured(samples, rng, noise), rng.random((300, samples.shape[1]))
    assert Likeness.of(known, measured(ordinary, rng, noise)).unlike.mean() <= 0.03
    assert Likeness.of(known, measured(ordinary[:20] / 4 + 1.6, rng, noise)).unlike.all()


@pytest.mark.parametrize("dimensions", [1, 3])
def test_random_states_are_turned_away_less_often_than_the_tests_level(dimensions):
    shares = []
    for rng in map(np.random.default_rng, range(15)):
        known, new = (measured(rng.normal(0, 0.3, (count, dimensions)), rng) for count in (30, 100))
        shares.append(Likeness.of(known, new).unlike.mean())
    assert np.mean(shares) < 0.05


def test_a_lone_sample_does_not_vouch_for_the_gap_around_it():
    rng = np.random.default_rng(3)
    known = measured([*np.linspace(0, 0.2, 20), 0.6, *np.linspace(1, 1.2, 20)], rng)
    assert Likeness.of(known, measured([0.1, 0.4, 0.5, 0.8], rng)).unlike.tolist() == [
        False,
        True,
        True,
        True,
    ]


def test_direct_separations_show_what_lies_outside_the_training_span():
    flat = np.column_stack([grid(8, 8) / 2, np.zeros(64)])
    new = np.array([[0.2, 0.2, 0], [0.2, 0.2, 0.6]])
    known, fresh = (Profiles((1 + r @ flat.T) / 2, *np.zeros((2, len(r), 64))) for r in (flat, new))
    direct = Separations(*(np.square(r[:, None] - flat).sum(axis=2) / 2 for r in (flat, new)), error=0.01)
    assert not Likeness.of(known, fresh).unlike.any()
    assert Likeness.of(known, fresh, direct).unlike.tolist() == [False, True]


@pytest.mark.parametrize("noise", [0, 0.003, 0.02])
def test_verdicts_are_never_confidently_wrong_at_the_boundary(noise):
    samples, close = np.linspace(0, 1, 200), np.linspace(0.48, 0.52, 70)
    for rng in map(np.random.default_rng, range(10)):
        known = measured(samples, rng, noise)
        *near, low, high = verdicts(known, samples > 0.5, measured([*close, 0.1, 0.9], rng, noise))
        assert np.sum(near == np.where(close > 0.5, "Markovian", "non-Markovian")) <= 1
        assert (low, high) == ("Markovian", "non-Markovian")
    assert set(verdicts(known, samples > 2, known)) == {"undecided"}
