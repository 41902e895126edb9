"""Waits for something that another process brings about."""

import time


def wait_until(condition, seconds=60):
    """Returns whether it came true in time."""
    deadline = time.monotonic() + seconds
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return met
