"""Quick conventional estimates: the baseline image and the noise level."""
