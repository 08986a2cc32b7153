"""A piecewise-linear network and formula get a bound that is exact but for rounding."""

from itertools import pairwise, product

import numpy as np
import pytest
from flint import fmpq
from scipy.spatial import ConvexHull

import uat
from uat.models.scaling import Scaling
from uat.problems.formulas.formula import Formula
from uat.verify.proofs.polytopes import Polytope, degree


def network(*layers, activation="relu", noise=1e-15):
    """Each layer is its kernel's rows and then its bias. The weights are a little off."""
    rng, arrays = np.random.default_rng(0), [np.array(it, float) for it in layers]
    arrays = [it + rng.normal(0, noise, it.shape) for it in arrays]
    return uat.Network([(it[:-1], it[-1]) for it in arrays], activation)


CLIP = [[-0.6, -0.6], [-1.3, -1.3], [0.4, 0.4], [1, -1]], [[1], [-1], [-1]]
LAW = (
    [[-0.8, -0.8, 0], [0, 0, 1], [2, -2, 6]],
    [[1.5, 1.5], [-1.5, -1.5], [-1.5, -1.5], [7, 5]],
    [[1], [-1], [-1]],
)
# max(x, max(y, z)), whose kinks are not those of max(max(x, y), z).
MAX = [[1, 0, 0], [0, 1, 0], [0, -1, 1], [6, 0, 6]], [[1, -1], [0, 1], [0, 1], [0, 0]]
MAX += ([[1], [1], [-6]],)
ABS = [[1, -1], [-2, 2], [0, 0]], [[1], [1], [0]]
WIDE = [*([k / 7, -k / 7] for k in range(1, 8)), [0.3, -0.3]], [[1], [1], [0]]
EXACT = {
    "clip(-0.6*x-1.3*y+0.4*z,-1,1)": network(*CLIP),
    "clip(1.5*(clip(-0.8*x,-2,2)-y),-1,1)": network(*LAW),
    "max(x,y,z)": network(*MAX),
    "-min(-z,-x,-y)": network(*MAX),
    "0.99*abs(x-2*y)": network(*ABS, activation="leaky_relu"),
    "where(x<2*y, 2*y-x, x-2*y)": network(*ABS),
    "(x-2*y)*sign(x-2*y)": network(*ABS),
    "abs(x*sqrt(2)-y*sqrt(8))/sqrt(2)": network(*ABS),
    "clip((x+y)/5+0.5,0,1)": network([[1], [1], [0]], [[1], [0]], activation="hard_sigmoid"),
    "abs(mod(x+y+10,10)-5)": network(
        [[1] * 4, [1] * 4, [10, 5, 0, -5]], [[-1], [2], [-2], [2], [5]]
    ),
    f"abs(({'+'.join(f'{k}*x{k}' for k in range(1, 8))})/7+0.3)": network(*WIDE),
}


@pytest.mark.parametrize("formula", EXACT)
def test_an_exact_network_is_proved_to_within_rounding(formula):
    proof = uat.prove(EXACT[formula], formula, domain=(-5, 5))
    assert proof.is_final and proof.bound < 1e-12


def test_a_network_need_be_exact_only_in_its_region():
    """The neuron that carries x + y is off in a corner of the box."""
    linear = network([[1, 1], [1, -1], [1.6, 0]], [[1], [1], [-1.6]])
    options = {"formula": "x+y+relu(x-y)", "domain": (-1, 1)}
    assert uat.prove(linear, **options).bound == pytest.approx(0.4)
    assert uat.prove(linear, region="x^2+y^2<=1", **options).bound < 1e-13


def test_a_sliver_between_two_kinks_is_found():
    hat = network([[1] * 3, [0.7] * 3, [1e-9, 0, -1e-9]], [[1e3], [-2e3], [1e3], [0]], noise=0)
    proof = uat.prove(hat, "0*x+0*y", domain=(-1, 1))
    assert 0.999e-6 < proof.least <= 1e-6 <= proof.bound < 1.001e-6


@pytest.mark.parametrize(
    ("formula", "largest"),
    [
        ("(x+y<0) + (x+y>=0)", 1),
        ("3*(x==y)", 3),
        ("where(x+y>=2, 5, x)", 5),
        ("where(x+y>2, 5, x)", 1),
        ("floor(x+y) + ceil(-x-y)", 0),
        ("4*step(x-y)*step(y-x)*(x==0.5)", 4),
    ],
)
def test_each_point_of_a_jump_counts_on_its_own_side(formula, largest):
    zero = network([[0], [0], [0]], [[0], [0]], noise=0)
    bound = uat.prove(zero, formula, domain=(-1, 1)).bound
    assert largest <= bound <= largest + 1e-8


@pytest.mark.parametrize("seed", range(12))
def test_a_bound_is_just_above_a_dense_sample(seed):
    rng, dtype = np.random.default_rng(seed), ["float64", "float32"][seed % 2]
    error = ["absolute", "relative"][seed // 6]
    layers = [(rng.normal(size=it), rng.normal(size=it[1])) for it in pairwise((2, 4, 3, 2))]
    scalings = (Scaling(*rng.uniform(1, 2, (2, 2))) for _ in "xy")
    activation = ["relu", "leaky_relu", "hard_sigmoid"][seed % 3]
    random = uat.Network(layers, activation, ["linear", "relu"][seed % 4 == 0], *scalings)
    formula = "5+abs(x-abs(0.3*y-0.1)), min(x,y/3,0.2)-2"
    x = np.array(list(product(np.linspace(-1, 1, 201), repeat=2)))
    proof = uat.prove(random, formula, domain=(-1, 1), dtype=dtype, error=error)
    y = Formula(formula)(x := np.vstack([x, proof.at]))
    errors = np.abs(random.predict(x, dtype) - y) / (np.abs(y) if error == "relative" else 1)
    assert proof.least <= errors[-1].max() <= errors.max() <= proof.bound <= 1.0001 * errors.max()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_bound_covers_the_rounding_of_weights_that_cancel(dtype):
    cancelling = network(
        [[1, 1, 1], [3, 3, 3], [1024, 0, 4096]], [[4], [1], [-4], [12288]], noise=0
    )
    x = np.random.default_rng(0).uniform(-1, 1, (10_000, 2))
    worst = np.abs(cancelling.predict(x, dtype)[:, 0] - np.maximum(x @ [1, 3], 0)).max()
    bound = uat.prove(cancelling, "relu(x+3*y)", domain=(-1, 1), dtype=dtype).bound
    assert worst <= bound < 30 * worst


def test_when_the_work_runs_out_the_bound_is_true_and_not_final():
    proof = uat.prove(network(*CLIP), "clip(x+y+z,-1,1)", domain=(-5, 5), effort=1e-5)
    assert proof.bound >= 2
    assert not uat.prove(network(*WIDE), [*EXACT][-1], domain=(-5, 5), effort=1e-5).is_final


@pytest.mark.parametrize(
    "formula", ["x*y", "abs(x)*x", "1/x", "sin(x)", "x*x<1", "mod(1,x)", "x^2"]
)
def test_a_curved_formula_is_not_taken_for_linear(formula):
    assert degree(Formula(formula).trees[0]) > 1


@pytest.mark.parametrize("inputs", [2, 3, 4])
def test_the_parts_of_a_box_fill_it(inputs):
    """Planes with small whole coefficients pass through many vertices."""
    rng, parts = np.random.default_rng(0), [Polytope.box(-np.ones(inputs), np.ones(inputs))]
    for *normal, offset in rng.integers(-1, 2, (9, inputs + 1)).tolist():
        sides = [(it, it.vertices @ np.array([*map(fmpq, normal)]) + offset) for it in parts]
        parts = [p for it, z in sides for p in (it.parts(z) if z.min() < 0 < z.max() else [it])]
    hulls = [ConvexHull(it.vertices.astype(float)) for it in parts]
    assert len(parts) > 4 and sum(it.volume for it in hulls) == pytest.approx(2**inputs)
    assert [len(it.vertices) for it in hulls] == [len(it.vertices) for it in parts]
