"""Fits the rates of a simulated epidemic to noisy counts, with SciPy and the simulation's own gradient.

Usage: fit_epidemic.py [PLOT.png], where the plot needs Matplotlib.
"""

import sys

import numpy as np
from scipy.optimize import minimize

import gyre


def simulate(rates: np.ndarray, days: int) -> np.ndarray:
    """The share of people who are ill on each day."""
    healthy, ill, history = 0.999, 0.001, np.zeros(days)
    for day in range(days):
        for _ in range(24):
            contact = rates[0] / 2 if ill > 0.1 else rates[0]  # people keep apart while many are ill
            infected, recovered = contact * healthy * ill / 24, rates[1] * ill / 24
            healthy, ill = healthy - infected, ill + infected - recovered
        history[day] = ill
    return history


def misfit(rates: np.ndarray, observed: np.ndarray) -> float:
    return np.sum((simulate(rates, len(observed)) - observed) ** 2)


if __name__ == "__main__":
    truth = np.array([0.6, 0.1])
    observed = simulate(truth, 90) + np.random.default_rng(0).normal(0, 0.005, 90)
    fit = minimize(gyre.value_and_grad(misfit), [0.5, 0.15], args=(observed,), jac=True, bounds=[(0.01, 2)] * 2)
    print(f"rates {fit.x.round(2)} after {fit.nfev} evaluations; the truth is {truth}")

    if len(sys.argv) > 1:
        from matplotlib import pyplot

        pyplot.plot(observed, ".", label="observed")
        pyplot.plot(simulate(fit.x, 90), label="fitted")
        pyplot.gca().set(xlabel="day", ylabel="share who are ill")
        pyplot.legend()
        pyplot.savefig(sys.argv[1])
