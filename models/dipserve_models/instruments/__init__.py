"""One folder for each instrument.

Its `spec.py` is the instrument's part of a task, and loads no torch. Its `physics.py` has `build`,
which turns a task's arrays into a problem, and `simulate`.
"""
