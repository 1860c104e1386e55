"""Removing speckle, and its error bars."""


class SecondRound:
    """A coefficient is kept by the sigmoid of a weighted sum of logarithms. Energies are those of
    the last round's estimate, over the speckle's."""

    bias = 0.832  # The sum's constant.
    own = 3.35  # The weight of the coefficient's own energy,
    neighbours = 1.17  # of that at the frequencies around it,
    column = 0.512  # of that at its frequency throughout the group,
    group = -0.17  # and of the whole group's.
    frequency = 0.255  # The weight of its spatial frequency,
    rank = 0.975  # of its frequency across the group,
    brightness = 0.105  # and of the group's brightness beside the image's.
    contrast = 0.0355  # The weight of the image's contrast over the speckle.
    own_floor = 0.0315  # Added to its own energy,
    shared_floor = 0.0143  # and to the others.
    wiener = 1.38  # The logit of the share of the filter that is fitted to the group,
    wiener_growth = 1.66  # and its growth with the group's energy.
    signal = 0.297  # Scales the energy that this filter takes for signal,
    signal_growth = -0.959  # times this power of the group's energy.
    sparsity = 0.326  # A group counts by this negative power of the noise that it keeps,
    size = -0.895  # and this power of its patches' side,
    size_growth = -0.59  # which grows with the group's energy.
    window = 3.04  # How fast a pixel's say falls towards the edge of its patch.
    exponent = 1.0  # The power of measured over estimated intensity that is filtered.
    grain = 0.0805  # Shared speckle counts as louder by this power of its grain.
    data_share = 1.1  # The rest of what is filtered is the last round's estimate.


class ThirdRound(SecondRound):
    bias = 0.62
    own = 1.92
    neighbours = 1.88
    column = 0.275
    group = 0.585
    frequency = 0.0746
    rank = 0.839
    brightness = -0.396
    contrast = -0.284
    own_floor = 0.0101
    shared_floor = 0.0368
    wiener = 1.24
    wiener_growth = 1.12
    signal = 0.552
    signal_growth = -0.293
    sparsity = 0.928
    size = -1.23
    size_growth = -0.595
    window = 1.99
    exponent = 0.286
    grain = 0.276
    data_share = 1.19


class LastRound(SecondRound):
    bias = 0.567
    own = 0.926
    neighbours = 0.465
    column = 0.0738
    group = 0.652
    frequency = 0.354
    rank = 0.996
    brightness = -1.74
    contrast = 0.137
    own_floor = 0.0209
    shared_floor = 0.124
    wiener = 1.61
    wiener_growth = 0.678
    signal = 2.29
    signal_growth = -0.684
    sparsity = 0.631
    size = -0.357
    size_growth = -0.528
    window = 0.307
    exponent = 0.998
    grain = 0.0958
    data_share = 0.795


class FirstRound(SecondRound):
    """It has no estimate yet: its energies are the data's, and it fits no filter."""

    bias = -5.74
    own = 2.91
    neighbours = 2.51
    column = 1.1
    group = 2.19
    frequency = -1.3
    rank = -0.729
    brightness = 0.058
    contrast = 0.431
    own_floor = 0.511
    shared_floor = 0.0912
    sparsity = 0.94
    size = 0.635
    size_growth = -1.24
    window = -0.768
    exponent = 0.156
    grain = 0.285


class Pictures:
    smoothing = 0.3  # The share of a 3×3 mean in what the first round matches.
    dither = 0.13  # Noise on what later rounds match, so that they do not chase ripples.
    typical_variance = 0.077  # Among the filters, over that of the speckle that they keep.
    learned_share = 0.25  # The networks' say in the result.
    learned_level = 0.3  # The share of the speckle that they are shown.


class Matrices:
    gain = 0.29  # Of a step towards the evidence.
    level = 0.7  # Of the denoiser, over the speckle's standard deviation.
    first_level = 1.3  # Over `level`.
    momentum = 0.6  # Of the denoiser's input.
    least_misfit = 0.92  # Below this, the denoiser is strengthened.


class PictureErrors:
    """The error of a picture's log power, over the speckle's, is `scale` times these powers."""

    scale = 46.0
    kept = 0.325  # Of the share of the data that the filters kept here,
    kept_around = -0.095  # and over a wide window.
    variance = 0.114  # Of the variance among the filters here,
    variance_overall = 0.652  # and of its geometric mean.
    detail_overall = -0.172  # Of the geometric mean of the result's fine detail.
    grain = 0.38  # Of the speckle's grain.
    residual = 0.388  # Of the misfit nearby.
    shadow = 0.275  # Of the neighbours' power over the pixel's.


class MatrixErrors:
    """The error of an amplitude, over that of its evidence, is `scale` times these powers."""

    scale = 4.91
    detail = 0.154  # Of the result's fine detail here,
    detail_overall = 0.087  # and in the whole image.
    variance = 0.124  # Of the variance among the steps.
    clarity = 0.22  # Of the power over the evidence's standard deviation.
    noise = 0.355  # Of the speckle's standard deviation.
    left_here = 0.187  # Of the structure that is left in the residual here,
    left_around = 0.666  # nearby,
    left_overall = 0.848  # and in the whole image.
