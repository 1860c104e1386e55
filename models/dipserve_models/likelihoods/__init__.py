"""How well an image explains the measurements, and how to make it explain them better."""
