import json
import subprocess
import sys

import numpy as np
import pytest

import qnm_hw
from benchmarks.estimate_families import FAMILIES, measured, swept_decay
from benchmarks.estimate_maps import counted
from qnm_hw.errors import InputError
from qnm_hw.process.estimating import estimate
from tests.process.made_up import PHASES, TIMES, beat, counts, decay, summed_rises, write
from tests.support import command

NOISE = np.random.default_rng(5).normal(size=(2, len(TIMES)))


def only(folder, rows, *header):
    (row,) = estimate(write(folder, rows, *header)).series
    return row


def assert_finds(row, true, within=0.08):
    assert row.verdict == "non-Markovian"
    assert abs(row.non_markovianity - true) < within
    assert row.interval[0] - 0.01 < true < row.interval[1] + 0.01 < true + 4 * within


def test_the_papers_telegraph_noise_gets_its_closed_form(tmp_path):
    strength = 1.5  # ατ; the window is long enough to hold every revival
    mu, nu = np.sqrt(16 * strength**2 - 1), np.linspace(0, 6, 80)
    values = np.exp(-nu) * (np.cos(mu * nu) + np.sin(mu * nu) / mu)
    assert_finds(only(tmp_path, counts(values, nu, shots=8192)), 1 / np.expm1(np.pi / mu), 0.05)


@pytest.mark.parametrize(
    ("detuning", "options"),
    [
        (0.0, {}),
        (0.7, {"errors": (0.02, 0.2)}),
        (-0.3, {"prepared": list(PHASES), "shots": 256, "errors": (0.01, 0.05)}),
    ],
)
def test_a_beat_is_found_under_detuning_and_readout_error(tmp_path, detuning, options):
    row = only(tmp_path, counts(beat(TIMES) * np.exp(1j * detuning * TIMES), **options))
    assert_finds(row, summed_rises(beat))
    assert [revival.start for revival in row.revivals] == pytest.approx([17.5, 52.4, 87.3], abs=1.5)


def test_uneven_times_and_a_drifting_phase_do_no_harm(tmp_path):
    times = np.r_[0, np.sort(np.random.default_rng(2).uniform(0, 100, 48)), 100]
    assert_finds(only(tmp_path, counts(beat(times) * np.exp(0.3j * times), times)), summed_rises(beat))
    drifting = only(tmp_path, counts(beat(TIMES) * np.exp(1j * NOISE[0]), shots=4096))
    assert_finds(drifting, summed_rises(beat))
    assert not drifting.curve.phased


def test_vectors_and_distances_need_no_error_bars(tmp_path):
    x, y = beat(TIMES) + 0.02 * NOISE[0], 0.02 * NOISE[1]
    assert_finds(only(tmp_path, zip(TIMES, x, y, strict=True), "time,x,y"), summed_rises(beat))
    sizes = zip(TIMES, 0.5 * np.hypot(x, y), strict=True)  # a density matrix's element starts at one half
    assert_finds(only(tmp_path, sizes, "time,distance"), summed_rises(beat))


def test_a_shape_that_no_form_holds_is_followed(tmp_path):
    def echo(t):
        return np.exp(-((t / 18) ** 2)) + 0.4 * np.exp(-(((t - 62) / 9) ** 2))

    assert_finds(only(tmp_path, counts(echo(TIMES), shots=4096)), summed_rises(echo), 0.12)


def test_a_gaussian_process_follows_a_bump_that_the_forms_miss(tmp_path):
    def bumpy(t):
        return np.exp(-t / 60) + 0.12 * np.exp(-(((t - 55) / 7) ** 2))

    row = only(tmp_path, zip(TIMES, bumpy(TIMES) + 0.005 * NOISE[0], strict=True), "time,distance")
    assert np.abs(row.band.middle - bumpy(row.band.times)).max() < 0.015


def test_scatter_beyond_the_stated_errors_widens_the_interval(tmp_path):
    exact = only(tmp_path, counts(beat(TIMES), shots=50_000))
    rough = only(tmp_path, counts(beat(TIMES) * (0.9 + 0.06 * NOISE[0].clip(-1.5, 1.5)), shots=50_000))
    assert rough.verdict == "non-Markovian" and np.ptp(rough.interval) > 3 * np.ptp(exact.interval)


def test_intervals_cover_and_the_kernel_model_is_reported_beside_the_fit(tmp_path):
    made = [measured(family, [7, k], 1024, TIMES / 100) for k, family in enumerate(FAMILIES * 5)]
    true = np.array([n for n, _ in made])
    found = estimate(write(tmp_path, [(k, *row) for k, (_, rows) in enumerate(made) for row in rows])).series
    value, low, high, kernel = np.transpose([(r.non_markovianity, *r.interval, r.from_kernel) for r in found])
    assert np.mean((low <= true) & (true <= high)) >= 0.9 and np.median(high - low) < 0.15
    assert np.std(value - true) < 0.05 < np.std(kernel - true) < 0.2
    assert all(row.verdict == "non-Markovian" for row, n in zip(found, true, strict=True) if n > 0.4)


@pytest.mark.parametrize(
    ("x_frequency", "y_frequency", "t2", "words"),
    [
        (0.115, 0.095, 110, "frequency that drifts"),
        (0.1 + TIMES / 4000, 0.125 + TIMES / 4000, 110, "frequency that drifts"),
        (0.05, 0.05, np.where((TIMES > 30) & (TIMES < 60), 55, 130), "T2 that jumps"),
    ],
)
def test_drift_explains_a_revival_unless_the_order_was_random(tmp_path, x_frequency, y_frequency, t2, words):
    values = (np.cos(x_frequency * TIMES) + 1j * np.sin(y_frequency * TIMES)) * np.exp(-TIMES / t2)
    path = write(tmp_path, counts(values, shots=2048))
    (row,) = estimate(path).series
    assert (row.verdict, row.interval[0], row.diagnosis.causes) == ("undecided", 0, None)
    assert words in row.notes[0] and "--shuffled" in row.notes[0]
    assert words not in " ".join(estimate(path, shuffled=True).series[0].notes)


def test_no_cause_is_named_for_what_drift_explains(tmp_path):
    rng = np.random.default_rng([9, 18])
    rows = counted(rng, swept_decay(rng, TIMES / 100, [(1, 0, 0)], drifts=True, jumps=False), ["+"])
    path = write(tmp_path, [("a", *row) for row in rows if row[2] != "Z"])
    unordered, ordered = (estimate(path, shuffled=flag).series[0] for flag in (True, False))
    assert "two frequencies" in unordered.diagnosis.causes
    assert (ordered.verdict, ordered.diagnosis.causes) == ("no revival", None)


@pytest.mark.parametrize(("factor", "causes"), [(1, []), (np.cos(0.12 * TIMES), ["two frequencies"])])
def test_slow_noise_is_not_named_for_an_ordered_sweep(tmp_path, factor, causes):
    t2 = 1 / (1 / 200 + TIMES / 8000)  # it shortens as the sweep goes on, and the decay looks Gaussian
    path = write(tmp_path, counts(factor * np.exp(-TIMES / t2), shots=4096))
    unordered, ordered = (estimate(path, shuffled=flag).series[0] for flag in (True, False))
    assert unordered.diagnosis.causes == [*causes, "slow noise"]
    assert (ordered.diagnosis.causes, ordered.diagnosis.spread_khz) == (causes or None, None)
    assert "slow noise" in ordered.notes[-1] and "--shuffled" in ordered.notes[-1]


def test_the_command_passes_on_that_a_sweep_was_shuffled(tmp_path, capsys):
    path = write(tmp_path, counts(np.exp(-TIMES / np.where(TIMES < 50, 45, 120)), shots=4096))
    for flags, verdict in (([], "undecided"), (["--shuffled"], "non-Markovian")):
        out = command(capsys, "estimate", path, "--no-plot", "--json", *flags)[1]
        assert json.loads(out)["series"][0]["verdict"] == verdict


def test_swings_at_the_sampling_limit_are_left_out_and_the_limits_are_stated(tmp_path):
    zigzag = np.where(np.arange(len(TIMES)) % 2, 0.82, 1)
    result = estimate(write(tmp_path, counts(beat(TIMES) * zigzag, shots=10_000)))
    (row,) = result.series
    assert row.verdict == "non-Markovian" and abs(row.non_markovianity - summed_rises(beat)) < 0.08
    assert (row.smallest_rise, row.shortest_rise) == pytest.approx((0.03, 1.25 * TIMES[1]))
    assert "lower than 0.03 or shorter than 2.6 us" in str(result)
    assert only(tmp_path, counts(decay(TIMES) * zigzag, shots=10_000)).verdict != "non-Markovian"


def test_an_unknown_contrast_widens_the_interval(tmp_path):
    late = TIMES[8:]  # it begins near the first zero
    true = summed_rises(beat, start=late[0])
    for contrast in (0.98, 0.7):
        row = only(tmp_path, counts(contrast * beat(late), late))
        assert row.interval[0] < true < row.interval[1] and "late" in row.notes[0]


def test_probabilities_are_not_taken_for_a_bloch_vector(tmp_path):
    def rows(phase, start=0):
        c = 0.9 * decay(TIMES / 2) * np.exp(1j * (0.3 * TIMES + phase))
        return list(zip(TIMES, (1 + c.real) / 2, (1 + c.imag) / 2, strict=True))[start:]

    with pytest.raises(InputError, match="probabilities"):
        only(tmp_path, rows(0), "time,x,y")
    for disguised in (rows(0.9), rows(0, start=8)):
        row = only(tmp_path, disguised, "time,x,y")
        assert row.verdict == "undecided" and "probabilities" in row.notes[0]
    quarter_turn = counts(decay(TIMES / 3) * np.exp(0.015j * TIMES))
    assert only(tmp_path, quarter_turn).verdict == "no revival"


def test_the_pair_that_revives_most_is_named(tmp_path):
    ones = np.random.default_rng(0).binomial(2000, 0.02 + 0.95 * beat(TIMES) ** 2)
    populations = [("a", t, 1, "Z", 2000, k) for t, k in zip(TIMES, ones, strict=True)]
    assert only(tmp_path, counts(beat(TIMES)) + populations).pair == (1, 0, 0)
    assert only(tmp_path, counts(beat(TIMES), prepared=["+i"])).pair == (0, 1, 0)
    row = only(tmp_path, counts(decay(TIMES * 3)) + populations)
    assert row.pair == (0, 0, 1)
    assert_finds(row, summed_rises(lambda t: beat(t) ** 2))


def test_detuned_decays_under_biased_readout_do_not_revive(tmp_path):
    rng, rows = np.random.default_rng(3), []
    for k in range(12):
        values = np.exp(
            -((TIMES / rng.uniform(20, 200)) ** rng.uniform(0.5, 2.5)) + 1j * rng.normal() * TIMES
        )
        rows += counts(values, name=f"q{k}", shots=512, errors=(0.01, rng.uniform(0, 0.2)), seed=k)
    found = estimate(write(tmp_path, rows)).series
    assert {row.verdict for row in found} == {"no revival"}
    assert max(row.non_markovianity for row in found) < 0.1 and not any(row.interval[0] for row in found)


def test_many_curves_keep_their_order_across_processes(tmp_path, monkeypatch):
    monkeypatch.setattr("qnm_hw.process.assessment._CURVES_A_TASK", 2)
    rows = [row for k in range(5) for row in counts((beat if k % 2 else decay)(TIMES), name=k, seed=k)]
    found = [(row.name, bool(row.revivals)) for row in estimate(write(tmp_path, rows)).series]
    assert found == [(str(k), bool(k % 2)) for k in range(5)]


def test_one_glitch_is_no_revival(tmp_path):
    values = decay(TIMES)
    values[9] *= 0.3
    assert only(tmp_path, counts(values)).verdict != "non-Markovian"


def test_one_glitch_among_few_times_is_no_revival(tmp_path):
    times = TIMES[::4]
    values = decay(times / 2)
    values[5] = 0.1
    assert only(tmp_path, counts(values, times, shots=8192)).verdict == "undecided"


def test_a_high_last_value_is_put_down_to_a_stray_time(tmp_path):
    times = TIMES[::3]
    path = write(tmp_path, counts(np.exp(-times / 40) + 0.3 * (times == times[-1]), times))
    (row,) = estimate(path, shuffled=True).series
    assert row.verdict == "undecided" and "stray" in row.notes[0]


def test_opposite_states_from_jobs_of_different_frequency_make_no_beat(tmp_path):
    def rows(curve):
        plus = counts(curve * np.exp(0.2j * TIMES))
        return plus + counts(curve * np.exp(0.3j * TIMES), prepared=["-"], seed=1)

    row = only(tmp_path, rows(decay(TIMES / 2)))
    assert row.verdict == "no revival" and "only + is used" in row.notes[0]
    assert_finds(only(tmp_path, rows(beat(TIMES))), summed_rises(beat))
    across = counts(beat(TIMES) * np.exp(0.1j * TIMES), prepared=["+i"], seed=1)
    assert_finds(only(tmp_path, counts(beat(TIMES)) + across), summed_rises(beat))


def test_relaxation_towards_plus_keeps_the_distance_between_both_states(tmp_path):
    minus = counts(2 * beat(TIMES) ** 2 - 1, prepared=["-"], seed=1)
    row = only(tmp_path, counts(np.ones_like(TIMES)) + minus)
    assert row.verdict == "non-Markovian" and not row.curve.notes


PRECESSING = decay(TIMES / 2) * np.exp(0.3j * TIMES) + 0.01 * (NOISE.T @ [1, 1j])


@pytest.mark.parametrize(
    ("header", "columns", "words"),
    [
        ("time,x,y", [PRECESSING.real, 0.88 * (PRECESSING * np.exp(0.1j)).imag], "measured unequally"),
        ("time,x,y", [PRECESSING.real, 0 * TIMES], "exactly 0"),
        ("time,distance", [np.abs(0.9 * PRECESSING + 0.04 + 0.04j)], "biased readout"),
        ("time,distance", [0.3 + 0.6 * np.sin(TIMES / 40) + 0.01 * NOISE[0]], "above its size at time 0"),
    ],
)
def test_a_rise_that_a_faulty_measurement_explains_is_undecided(tmp_path, header, columns, words):
    row = only(tmp_path, zip(TIMES, *columns, strict=True), header)
    assert (row.verdict, row.interval[0]) == ("undecided", 0) and words in row.notes[0]


def test_a_calculated_real_curve_needs_no_second_quadrature(tmp_path):
    row = only(tmp_path, zip(TIMES, beat(TIMES), 0 * TIMES, strict=True), "time,x,y")
    assert_finds(row, summed_rises(beat))


def test_a_long_gap_leaves_the_measure_without_an_upper_bound(tmp_path):
    times = TIMES[(TIMES < 30) | (TIMES > 70)]
    row = only(tmp_path, counts(decay(times), times))
    assert "gap" in row.notes[0] and row.interval_text == "0.00 or more"


def test_a_default_plot_that_cannot_be_written_does_not_cost_the_answer(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    path = write(tmp_path, counts(decay(TIMES)))
    (tmp_path / "curves_estimate.png").mkdir()
    status, out, err = command(capsys, "estimate", path, "--json")
    assert (status, json.loads(out)["plot"]) == (0, None) and "No plot is written" in err
    assert command(capsys, "estimate", path, "--plot", "curves_estimate.png")[0] == 2


def test_a_curve_gets_the_same_answer_alone_and_among_others(tmp_path):
    rows = counts(beat(TIMES), shots=128)
    alone = only(tmp_path, rows)
    others = counts(decay(TIMES[:40]), TIMES[:40], name="b")
    among = estimate(write(tmp_path, others + rows[::-1])).series[1]
    assert among.interval == pytest.approx(alone.interval, abs=1e-3)


@pytest.mark.parametrize(
    ("values", "times"),
    [
        (beat(TIMES, 0.65), TIMES),  # a revival every 2.4 times
        (beat(TIMES, 1.25), TIMES),  # faster still, and so like a slow one
        (np.exp(-TIMES), TIMES),  # over before the second time
        (beat(TIMES[::12]), TIMES[::12]),
    ],
)
def test_a_curve_that_is_sampled_too_coarsely_is_undecided(tmp_path, values, times):
    row = only(tmp_path, counts(values, times))
    assert row.verdict == "undecided" and "coarsely" in row.notes[0] and "or more" in row.interval_text


def test_without_signal_or_with_few_shots_nothing_is_decided(tmp_path):
    assert only(tmp_path, counts(0 * TIMES)).verdict == "undecided"
    assert only(tmp_path, counts(decay(TIMES), shots=4)).verdict == "undecided"


def test_one_quadrature_is_refused_in_every_form(tmp_path):
    fringes = decay(TIMES) * np.cos(0.3 * TIMES)
    with pytest.raises(InputError, match="'a' has one quadrature"):
        only(tmp_path, [row for row in counts(fringes, prepared=["+", "-"]) if row[3] == "X"])
    for header in ("time,x", "time,distance"):
        with pytest.raises(InputError, match="ne quadrature"):
            only(tmp_path, zip(TIMES, fringes, strict=True), header)


def test_a_name_that_is_spelled_in_two_ways_is_joined_or_named(tmp_path):
    first, *others = counts(decay(TIMES), name="Zo\u00eb")
    assert only(tmp_path, [("Zoe\u0308", *first[1:]), *others]).name == "Zo\u00eb"
    with pytest.raises(InputError, match=r"'Zoo' has rows for 1 .* spelling"):
        only(tmp_path, [("Zoo", *first[1:]), *others])


def test_a_rotation_out_of_the_equator_is_no_revival(tmp_path):
    x, z = decay(TIMES / 3) * [np.cos(0.1 * TIMES), np.sin(0.1 * TIMES)] + 0.01 * NOISE
    rows = [(t, "+", a, 0, b, 0.01) for t, a, b in zip(TIMES, x, z, strict=True)]
    header = "time,prepared,x,y,z,stderr"
    assert only(tmp_path, rows, header).verdict == "undecided"
    opposite = [(t, "-", -a, 0, -b, error) for t, _, a, _, b, error in rows]
    assert only(tmp_path, rows + opposite, header).verdict == "no revival"


def test_a_drive_is_seen_through_readout_error_and_without_z(tmp_path):
    turned = 0.9 * decay(TIMES / 2) * np.exp(0.2j * TIMES)
    heights = [(*row[:3], "Z", *row[4:]) for row in counts(turned, seed=1) if row[3] == "Y"]
    across = counts(np.abs(turned), prepared=["+i"], seed=2)
    for more in (heights, across):
        row = only(tmp_path, counts(turned.real) + more)
        assert row.verdict == "undecided" and "drive" in row.notes[0]


def test_amplitude_damping_revives_only_if_its_coherence_does(tmp_path):
    for curve, verdict in ((decay, "no revival"), (beat, "non-Markovian")):
        c = curve(TIMES)
        vectors = zip(TIMES, c + 0.01 * NOISE[0], 0.01 * NOISE[1], 1 - c**2, strict=True)
        assert only(tmp_path, vectors, "time,x,y,z").verdict == verdict
        ones = np.random.default_rng(0).binomial(2000, 0.02 + 0.95 * c**2)
        populations = [("a", t, 1, "Z", 2000, k) for t, k in zip(TIMES, ones, strict=True)]
        row = only(tmp_path, populations)
        assert row.verdict == verdict
        assert row.non_markovianity == pytest.approx(summed_rises(lambda t, f=curve: f(t) ** 2), abs=0.08)


def test_the_plot_never_replaces_the_curves_and_shows_names_as_text(tmp_path):
    path = write(tmp_path, counts(beat(TIMES), name="$a_$"))
    with pytest.raises(InputError, match="--plot"):
        estimate(path, plot=path)
    result = estimate(path, plot=tmp_path / "out.svg")
    assert b"<svg" in result.plot.read_bytes()
    with pytest.raises(InputError, match="no series 'b'"):
        result.figure(["b"])


def test_the_example_runs_without_qiskit_or_scikit_learn(tmp_path):
    qnm_hw.init(tmp_path)
    command = [sys.executable, "-X", "importtime", "-m", "qnm_hw", "estimate", "example_curves.csv", "--json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    beating, plain = json.loads(done.stdout)["series"]
    assert (beating["name"], beating["verdict"], plain["verdict"]) == (
        "beating",
        "non-Markovian",
        "no revival",
    )
    low, high = beating["interval"]
    assert low < 0.98 < high  # the measure of the curve that the counts were drawn from
    assert (tmp_path / "example_curves_estimate.png").stat().st_size > 10_000
    assert " qiskit" not in done.stderr and " sklearn" not in done.stderr


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "header", ["series,time,x,y,stderr", "series,time,distance,stderr", "series,time,x,y"]
)
def test_any_numbers_give_a_finite_answer_inside_its_interval(tmp_path, header):
    rng, rows = np.random.default_rng(len(header)), []
    for k in range(15):
        size = rng.choice([3, 4, 7, 20])
        steps = rng.choice([np.ones(size), rng.random(size), 10 ** rng.uniform(-6, 0, size)])
        times = (rng.choice([0, 1, 1e3]) + steps.cumsum() - steps[0]) * 10.0 ** rng.integers(-9, 9)
        shapes = [
            np.zeros(size),
            np.ones(size),
            rng.random(size),
            np.linspace(0, 1, size),
            np.arange(size) % 2,
        ]
        values = rng.choice(shapes, 2) * [[1], [-1]] if "x" in header else rng.choice(shapes, 1)
        errors = [rng.choice([0, 1e-9, 0.02, 1], size)] if "stderr" in header else []
        rows += [(k, *row) for row in zip(times, *values, *errors, strict=True)]
    for row in estimate(write(tmp_path, rows, header)).series:
        assert 0 <= row.interval[0] <= row.non_markovianity <= row.interval[1] < np.inf
        json.dumps(row.as_json(), allow_nan=False)
