"""A network that a search finds to be within the tolerance is proved before it can end its curve."""

import math
from typing import Any

import numpy as np

from uat.jobs.job import Job, Trained
from uat.models.errors import measure
from uat.problems.problem import Samples
from uat.proofs.prover import prove, why_unprovable


def awaits_proof(errors: Any, tolerance: float) -> Any:
    """For `Errors`, or rows of them."""
    return (errors.max_error <= tolerance) & ~np.less_equal(errors.max_error_bound, tolerance)


def proved(job: Job, trained: Trained, tolerance: float) -> Trained:
    """With its bound, and with any worse point that the proof finds."""
    problem: Any = job.problem
    network: Any = job.network(trained.key.activation, trained.hidden, trained.params)
    if why_unprovable(network, problem.function):
        return trained
    is_relative, errors = job.settings.get("error") == "relative", trained.errors
    proof = prove(
        network, problem.function, problem.domain, job.recipe.dtype, is_relative, tolerance
    )
    if proof.least > errors.max_error:
        worst = Samples(proof.at[None], problem.function(proof.at[None]))
        errors = measure(network, problem, thorough=True, suspects=worst)[0]
    # Below the error that was found, a bound says that the formula's own rounding is to blame.
    if errors.max_error <= proof.bound < math.inf and (proof.is_final or proof.bound <= tolerance):
        errors = errors._replace(max_error_bound=proof.bound)
    return trained._replace(errors=errors)
