"""Where to start the fits of an idle qubit. Matched filters search all frequencies, so a fit need not."""

import numpy as np

from qnm_hw.process.idle.data import Values
from qnm_hw.process.idle.fit import IdleFit

Start = dict[str, float]
_RATES = np.array([1.0, 3.0, 8.0, 25.0, 80.0])  # of the envelopes that are tried, in one window
_OVERSAMPLING = 8  # frequencies in one cycle a window
_BEYOND_NYQUIST = 5  # uneven times are searched up to this multiple of the mean step's Nyquist frequency


def _highest_frequency(times: np.ndarray) -> float:
    if len(times) < 2:
        return 1.0
    steps = np.diff(times)
    return min(0.5 / steps.min(), _BEYOND_NYQUIST * 0.5 / steps.mean(), _BEYOND_NYQUIST * 2.0 * len(times))


def _spectra(times: np.ndarray, terms: np.ndarray, highest: float) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies in FFT order, to four times `highest`, and Σ terms exp(-2πi f t) for each row of terms."""
    size = 2 ** int(np.ceil(np.log2(8 * max(highest, 1) * _OVERSAMPLING)))
    gridded = np.zeros((len(terms), size), dtype=complex)
    np.add.at(gridded.T, np.rint(times * size / _OVERSAMPLING).astype(int), terms.T)
    return np.fft.fftfreq(size, _OVERSAMPLING / size), np.fft.fft(gridded)


def ramsey_starts(ramsey: Values, known: np.ndarray) -> tuple[Start, Start, Start]:
    """The best single frequency, the best two of equal weight, and the best two of unequal weight.

    `known` is a factor on the coherence at each time, such as that of a defect.
    """
    weights = abs(ramsey.prepared) / ramsey.errors**2
    coherence = ramsey.sums(weights * ramsey.values * ramsey.axis * ramsey.prepared.conj())
    envelopes, highest = known * np.exp(-_RATES[:, None] * ramsey.times), _highest_frequency(ramsey.times)
    frequencies, overlaps = _spectra(ramsey.times, coherence * envelopes.conj(), highest)
    norms = _spectra(ramsey.times, ramsey.sums(weights) * abs(envelopes) ** 2, highest)[1].real + 1e-9
    searched = np.flatnonzero(abs(frequencies) <= highest)
    overlaps = overlaps.real  # the phase at time 0 is known
    single = overlaps[:, searched] / np.sqrt(norms[:, :1])
    rate, peak = np.unravel_index(single.argmax(), single.shape)
    starts = [{"decoherence": _RATES[rate], "detuning": frequencies[searched[peak]]}]
    # The stronger of two frequencies is among the highest values of the spectrum.
    strong = searched[np.argsort(single, axis=1)[:, -3 * _OVERSAMPLING :]][..., None]
    rates = np.arange(len(_RATES))[:, None, None]
    first, second, between = (
        overlaps[rates, strong],
        overlaps[rates, searched],
        norms[rates, strong - searched],
    )
    for share in (0.5, 0.8):
        norm = (share**2 + (1 - share) ** 2) * norms[rates, 0] + 2 * share * (1 - share) * between
        scores = (share * first + (1 - share) * second) / np.sqrt(abs(norm) + 1e-9)
        rate, one, other = np.unravel_index(scores.argmax(), scores.shape)
        main, minor = frequencies[strong[rate, one, 0]], frequencies[searched[other]]
        pair = {
            "detuning": (main + minor) / 2,
            "splitting": (main - minor) or 0.3,
            "imbalance": 2 * share - 1,
        }
        starts.append({"decoherence": _RATES[rate], **pair})
    return starts[0], starts[1], starts[2]


def exchange_start(plain: IdleFit) -> tuple[float, Start]:
    """The damped Rabi oscillation that best fits the decay, and by how much it lowers a plain fit's χ².

    The start has the defect above the qubit. The decay cannot tell that from below.
    """
    decay, contrast, settled = plain.data.decay, plain["contrast"] * plain["z_gain"], 1 - 2 * plain["thermal"]
    if plain.p_values[2] < 0.05:  # the plain fit has bent the readout to follow an oscillation
        contrast, settled = plain["contrast"], 1.0
    end, depth = plain["bias"] + contrast * settled, contrast * (settled - decay.prepared)
    weights = decay.sums((depth / decay.errors) ** 2) + 1e-9
    survival = decay.sums(depth * (end - decay.values) / decay.errors**2) / weights
    highest = _highest_frequency(decay.times)
    best: tuple[float, Start] = (np.inf, {})
    # A defect takes some of the excitation, so the qubit's own decay is slower than the plain fit's.
    for relaxation in max(plain["relaxation"], 0.1) * np.array([1, 0.9, 0.78, 0.62, 0.45, 0.3, 0.15, 0.05]):
        envelope = np.exp(-relaxation * decay.times)
        missing = envelope - survival
        # The defect takes envelope * share * (1 - cos(2π f t)) / 2, where the cosine is damped.
        damping = np.exp(-np.array([[0.0], [2.0], [8.0]]) * decay.times)
        terms = weights * envelope * np.vstack([missing * damping, envelope * damping, envelope * damping**2])
        frequencies, spectra = _spectra(decay.times, terms, highest)
        along, once, twice = spectra.real.reshape(3, len(damping), -1)
        at = np.flatnonzero((frequencies > 0) & (frequencies <= max(highest, 1)))
        overlap = (along[0, 0] - along[:, at]) / 2
        norm = (once[0, 0] - 2 * once[:, at] + (twice[:, :1] + twice[:, 2 * at]) / 2) / 4
        share = np.clip(overlap / (abs(norm) + 1e-9), 0.01, 0.99)
        costs = weights @ missing**2 - 2 * share * overlap + share**2 * norm
        row, peak = np.unravel_index(costs.argmin(), costs.shape)
        if costs[row, peak] < best[0]:
            rabi, taken = frequencies[at[peak]], share[row, peak]
            rates = {
                "relaxation": relaxation,
                "decoherence": relaxation,
                "defect_relaxation": 1.1 * relaxation,
            }
            sizes = {"coupling": rabi * np.sqrt(taken) / 2, "defect_detuning": rabi * np.sqrt(1 - taken)}
            best = costs[row, peak], rates | sizes
    return weights @ (plain.model.survival(decay.times)[0] - survival) ** 2 - best[0], best[1]
