"""Run gwsieve, and have it signal itself at a chosen point: tripwire.py SIGNAL PATTERN N DELAY ...

The signal comes DELAY seconds after the Nth file operation that matches PATTERN. So a test meets
the run in a known state, however busy the machine is.
"""

import os
import re
import signal
import sys
import threading

from gwsieve.cli.main import main

name, pattern, count, delay, *arguments = sys.argv[1:]
remaining = int(count)


def watch(event, details):
    global remaining
    if event in ("open", "os.rename", "os.remove") and re.search(pattern, f"{event} {details[0]}"):
        remaining -= 1
        if remaining == 0 and float(delay):
            threading.Timer(float(delay), os.kill, [os.getpid(), signal.Signals[name]]).start()
        elif remaining == 0:
            os.kill(os.getpid(), signal.Signals[name])


if __name__ == "__main__":
    sys.addaudithook(watch)
    main(arguments)
