"""Reconstruct images from raw instrument measurements, with no training data."""
