"""Kimura and Kobayashi's (1998) Gaussian actor, and their critic's boxes."""

from fastac.kernels.maths import logistic
from fastac.kernels.primitives import Floats, Point, floor, fma, maximum, minimum, to_index


def gaussian(weight: float, sigma_floor: float, normal: float) -> tuple[float, float, float]:
    """Equations 12 to 16, given σ's weight and a standard normal draw.

    Returns the action less its mean, which is also the mean's eligibility, and two factors whose
    product is the eligibility of σ's weight. As in the paper, both are ∇ln π times σ².
    """
    squashed = logistic(weight)
    sigma = sigma_floor + squashed
    noise = fma(squashed, normal, sigma_floor * normal)
    return noise, fma(noise, noise, -sigma * sigma), 1.0 - squashed


def box_of(state: Point, low: Floats, density: Floats, across: float) -> int:
    """With `across` along each dimension. Beyond the edge is the edge's, and NaN is the first."""
    index = 0.0
    for i in range(len(state)):
        along = fma(state[i], density[i], -low[i] * density[i])
        along = minimum(maximum(along, 0.0), across - 0.5)
        index = fma(floor(index), across, along) if i else along
    return to_index(index)
