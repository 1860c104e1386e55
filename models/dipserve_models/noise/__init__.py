"""Kinds of noise: their likelihoods, and how each is found from the data."""
