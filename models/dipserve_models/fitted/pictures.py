"""Finding and removing the noise of pictures."""


class Flatness:
    """A fall is the power at middle frequencies over that at high ones."""

    tolerance = 1.5  # A block is flat up to this many times the activity of the flattest.
    doubt = 0.8  # How far a level may be texture, for each unit of excess at other frequencies.
    edge_doubt = 1.5  # The same for the root of the excess at the lowest ones.
    white_edge_doubt = 0.2  # White noise is measured so far from those that they matter little.
    growth = 1.45  # Noise may be this much stronger in the next flattest blocks.
    least_fall = 1.7  # Below this, noise is white.
    certain_fall = 20.0  # Above this it is correlated, however it grows.
    colour_fall = 2.5  # The same for a difference between channels, which scenes keep smooth.
    levelling = 1.0  # Bounds the power of the lowest frequencies.
    shared = 0.4  # The correlation from which channels share their noise.


class Stripes:
    slope_penalty = 160.0
    least_drift = 0.003  # The variance of the scene's part in a step, over that of the stripes.


class Pilot:
    threshold = 2.2  # Of cosine shrinkage, in units of the noise.
    least_photons = 0.3  # The darkest pixel is taken to be as noisy as this many.


class Scales:
    least_contrast = 3.0  # In units of the noise. A scale with less helps the finer one.
    share = 1.0  # Of the lowest frequencies that come from the next scale.
    least_power = 0.25  # No wave of correlated noise is taken to be weaker.
    left_to_coarser = 0.7  # A colour with this share of its noise at the next scale is left to it.
    photon_level = 0.3  # Added to `level` under photon noise.
    fine_level = 0.35  # Added to `level` under correlated noise.
    coarse_level = -1.3  # The same at the coarser scales.


class Photographs:
    """Noise that is filtered beyond what was measured, over the brightness's variance."""

    smoothed_colour = 0.3  # The most that a camera leaves of fine noise in the colours.
    blotches = 0.4
    grain = 0.5


class Standard:
    """Each runs from the first pass to the last, through evenly spaced knots."""

    level = (-0.826, -1.319, -1.935, -2.476)  # The logarithm of the variance that is filtered.
    relief = (3.63, 4.11, 4.41, 3.42)  # Its fall with the power that is removed already.
    urge = (0.39, 0.74, 1.81, 0.95)  # Its rise with the residual's power.
    trust = (-0.232, -0.082, 0.134, 0.423)  # The noisy picture's share in the guide.
    memory = (-0.099, -0.223, -0.218, -0.103)  # The last estimate's share in the next.
    kept = (0.545, 0.543, 0.43, 0.19)  # The share of the noise that stays for the next pass.
    renewed = (-0.084, 0.019, 0.044, 0.034)  # The share of the residual that is put back.


class Draft(Standard):
    level = (-1.502, -1.164, -1.405, -2.394)
    relief = (3.626, 4.526, 3.662, 3.734)
    urge = (1.34, 0.906, 2.286, 1.768)
    trust = (-0.389, -0.324, -0.393, 0.245)
    memory = (0.012, -0.5, -0.493, -0.34)
    kept = (0.337, 0.381, 0.227, 0.19)
    renewed = (-0.209, -0.05, 0.003, 0.034)


PASSES = {"draft": Draft, "standard": Standard}
