"""Denoisers. They see a real (channels, *sides) image and its noise, never an instrument."""
