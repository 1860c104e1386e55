"""Instruments, likelihoods, networks and solvers. Only `task` loads without torch."""

__version__ = "0.1.0"
