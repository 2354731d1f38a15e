"""Goes with the stand-in for CuPy."""

import numpy as np

empty_pinned = np.empty
