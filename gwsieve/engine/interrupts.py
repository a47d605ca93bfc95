"""Stopping a command on Ctrl-C, or when a batch system ends its job."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

SIGNALS = (signal.SIGINT, signal.SIGTERM)
CLEAN_UP_SECONDS = 20  # Under the 30 that SLURM leaves between SIGTERM and SIGKILL.


@contextmanager
def stop_on_signals(report: Callable[[str], None]) -> Iterator[None]:
    """On a signal, unwind the block, `report` how to continue and end the process.

    Unwinding releases the cluster and the folder. The process then ends at once, since an ordinary
    exit would wait for the blocks that threads are still computing.
    """
    received: list[int] = []

    def leave() -> None:
        try:
            report("Stopped. Finished blocks are kept: run the same command again to continue.")
        finally:
            os._exit(128 + received[0])

    def interrupt(number: int, frame: Any) -> None:
        received.append(number)
        if len(received) == 1:  # Another one must not break off the clean-up.
            threading.Timer(CLEAN_UP_SECONDS, leave).start()
            raise KeyboardInterrupt

    previous = {number: signal.signal(number, interrupt) for number in SIGNALS}
    try:
        yield
    finally:
        if received:
            leave()
        for number, handler in previous.items():
            signal.signal(number, handler)
