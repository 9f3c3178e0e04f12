"""The largest inputs that are accepted. docs/reference.md lists them for users."""

JOB_FILE_BYTES = 10_000_000
CIRCUIT_FILE_BYTES = 10_000_000
NAME_CHARACTERS = 200
SAMPLES = 100_000
FULL_MATRIX_SAMPLES = 3_000
PAIRS = 5_000_000  # of one run or one prediction, over all times
LANDMARKS = 256
TIMES = 8
ANGLE = 1e12  # radians. Rounding errors then reach 1e-4
LABEL = 1e50  # the variance of squared errors has its fourth power
SHOTS = 10_000_000
QPU_SECONDS = 10_000_000
SCALES = 8
LARGEST_SCALE = 25
REPEATS = 100
TILES = 200
ROUNDS = 64
MEASURED_QUBITS = 14  # a tile's counts are a dense histogram
NOISY_QUBITS = 12  # a density matrix of 12 qubits takes 270 MB
MEMORY_QUBITS = 10  # connected, with their defects; each draw of their frequencies is a density matrix
IDEAL_QUBITS = 24
STORED_NUMBERS = 1_000_000_000  # histogram cells and parameter values of one run
ENTRY_VALUES = 100_000_000  # entries times their parameter values, which are held in memory
JOBS = 100_000
REFERENCE_AMPLITUDES = 2**25  # past it, a run has no noiseless overlaps to be scored against
EXACT_AMPLITUDES = 2**28  # of all states that `exact` holds at once: 4.3 GB
SIMULATION_SECONDS = 86_400

CURVES = 10_000  # series in a file
CURVE_TIMES = 2_000  # of one series
PROBE_TIMES = 200
PROBE_WINDOW_US = 10_000  # far beyond any transmon's T2

SAMPLES_TO_TRAIN = 25  # the least: five folds inside each of five folds
