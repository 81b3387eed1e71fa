"""Makes Wine's clock tick as coarsely as Windows' does. Dask waits to read one time five times, and never would."""

import time
from functools import partial

TICK = 1 / 64  # seconds

time.time = partial(lambda now: now() // TICK * TICK, time.time)
