"""Untrained networks and their training."""
