"""Every constant that was fitted to the tuning images. `python -m benchmarks.refit` refits them."""
