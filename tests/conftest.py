import os

from hypothesis import settings

# Tests run side by side, so each keeps to one BLAS thread.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
