"""Untrained networks and their layers. Images are real (channels, H, W) tensors."""
