from dipserve_models.instruments.arrays import measure, measured_values, on_device, root_mean_square
from dipserve_models.noise.gaussian import GaussianLikelihood
from dipserve_models.operators.sampling import Bin, Multiply
from dipserve_models.problem import GaussianProblem


def build(task, arrays, device):
    values, measured = measured_values("lines", arrays["lines"][None])
    (_, lines, columns), rows = values.shape, task.instrument.rows_per_line
    bins, seen = Bin((1, lines * rows, columns), (rows, 1)), on_device(measured, device)
    unit = root_mean_square(values)
    data = on_device(bins.gain * values / unit, device)
    return GaussianProblem(
        likelihood=GaussianLikelihood(Multiply(seen, seen.shape) @ bins, data, seen),
        rough=bins.adjoint(data),
        to_user=lambda image: unit * image[0],
        noise_unit=unit / bins.gain,
    )


def simulate(image, sigma, settings, rng):
    bins = Bin((1, *image.shape), (2, 1))
    lines = measure(bins, image[None])[0] / bins.gain
    return {"lines": lines + sigma * rng.standard_normal(lines.shape)}
