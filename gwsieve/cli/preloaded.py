"""Importing this does once, for all local workers, what each would do before its first task."""

import gc
import signal

import distributed  # noqa: F401
import scipy.special  # noqa: F401
from numba.core.registry import cpu_target

import gwsieve.engine.remote
import gwsieve.scanning  # noqa: F401

signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C, the command stops its workers.
cpu_target.target_context.refresh()  # numba's own set-up, which comes before any kernel loads.
gc.freeze()  # Else each worker's collector would visit, and so copy, all of it.
