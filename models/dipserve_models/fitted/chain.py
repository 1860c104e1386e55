"""The chain of steps towards the data and denoising, under Gaussian noise."""


class Weighing:
    """Noise that is uneven or correlated."""

    slack = 1.6  # The noise's weight against the image's freedom.
    least_variance = 0.02  # Added to each measurement's, as a share of the mean.
    least_power = 0.08  # Added to each frequency's.


class Sparse:
    """The classical fit. Thresholds are in units of the noise, or else of the image's contrast."""

    momentum = 0.7
    cooling = 0.08  # The coarse steps' last threshold.
    least_threshold = 0.02
    estimating_threshold = 1.1
    threshold = 2.0


class Levels:
    """The denoiser's level covers noise, and guesswork in units of the image's contrast."""

    first_guesswork = 0.08
    last_guesswork = 0.014
    cooling = 0.35  # The share of the run in which guesswork falls.
    clean_momentum = 0.88
    noisy_momentum = 0.6
    loud_noise = 0.1  # In units of the contrast.
    # The prior's weight: at no coverage, its rise with coverage, and how loud noise delays that.
    prior_weight = (0.12, 1.62, 0.4)
    blurred_weight = (0.56, 4.5)  # The least under a blur, and its rise with coverage up to that.
    gentleness = 0.38  # How much loud noise lowers the level.
    most_noise = 0.8  # The level's part for noise, at most.
    guide_rate = 0.4  # How fast the image in which patches are matched follows the samples.


class Branches:
    """Of the denoiser. Levels are the noise that a branch removes, over the chain's level."""

    learned_level = 0.7
    grouped_level = 1.25
    learned_share = 0.45
    rate = 0.05
