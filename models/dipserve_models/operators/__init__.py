"""Linear maps from images to measurements. They compose with `@`."""
