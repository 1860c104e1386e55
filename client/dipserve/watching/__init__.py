"""Turns each file that an instrument writes into one job, and saves its result."""
