import torch


def error_bar(fit, image, variance):
    return variance.sqrt()
