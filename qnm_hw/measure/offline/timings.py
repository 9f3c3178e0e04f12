"""What the simulator's work takes on one core, in seconds, as measured on an AMD EPYC with Aer 0.18.

These figures choose the route, cut the work into steps and give the plan's estimate.
"""

ROW = 1e-4  # Aer's result for one row of values
INSTRUCTION = 4e-6  # any instruction, however small the state
AMPLITUDE = 1e-9  # one amplitude of a state vector, under a gate
ELEMENT = 2.2e-8  # one element of a density matrix, under a two-qubit channel
CHAINED_ELEMENT = 1e-8  # the same, multiplied by the channel of a stretch
PRODUCT_TERM = 2.5e-10  # one complex term of a matrix product
WAITING_QUBIT = 3e-4  # one lone qubit of a template with delays
SAMPLER_CALL = 0.02  # the Sampler's taking a circuit
SAMPLED_BIT = 2e-6  # one bit of one of Aer's shots
DRAWN_BIT = 1e-8  # one bit of a shot that is drawn from probabilities, and counted
DRAWN_CELL = 5e-8  # one cell of a histogram that is drawn from probabilities
