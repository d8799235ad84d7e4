"""The largest study that bayesweep accepts. docs/study-file.md lists these.

Each turns a slip, such as a stray zero, into a refusal before it exhausts memory or the disk.
"""

MAX_ROWS = 10**9  # of one model; also within the 2**30 points of SciPy's Sobol sequence
MAX_POINTS = 5_000_000  # of one model, before `where`
MAX_AXIS_VALUES = 100_000  # a range is spelled out in memory; more is surely a slip
MAX_MODELS = 1000  # factors grow with the square of this
MAX_PARAMETERS = 1000  # of one model, counting each element of a vector
RAREST_CONSTRAINT = 1000  # draws for each that meets it; every row costs that many
MAX_STATISTICS = 10_000  # of one model, counting each element of an array
MAX_OBSERVED = 10_000  # datasets
MAX_ADAPTIVE = 2_000_000  # rows of one model and observed dataset, which are held in memory
MAX_ADAPTIVE_INPUTS = 100  # priors and observed statistics of an ordinary simulator with `adaptive`
MAX_ADAPTIVE_VALUES = 10**7  # those, times its rows: a worker holds several copies
MAX_HYPERPARAMETERS = 40  # of one population: its centres, spreads and effects
MAX_YAML_BYTES = 2**20  # the parser is pure Python, and slow
MAX_YAML_VALUES = 500_000  # with aliases expanded
MAX_YAML_DEPTH = 20  # a study needs about 7; each value's cost grows with its depth
MAX_INPUT_BYTES = 4 * 2**30  # of one `file` parameter
MAX_OUTPUT_BYTES = 50_000_000  # that a command prints for one row
MAX_WHERE_CHARACTERS = 1000  # it is interpreted by recursion
MAX_EXACT_INTEGER = 2**53  # parameters are stored as float64
