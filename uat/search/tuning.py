"""The numbers that steer `best`. A change to one changes its results: see `settings.SEARCH`."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Tuning:
    """Errors that are called shares are shares of the best constant's."""

    # The ladder
    every_width_up_to: int = 100  # above that, one neuron more changes little
    rung_ratio: float = 1.25  # of the widths above that
    least_block: int = 4  # widths in a block, so that a descent serves several
    block_ratio: float = 1.5  # of a block's top to the last one's
    # Times its root: a width builds on the one so far below it. Several layers take longer fits,
    # which make up for more.
    lags: tuple[float, float] = (1, 1.5)
    stalled: float = 20  # times the rounding floor: within it, a rung that gains nothing ends all
    peak: float = 10  # times the RMSE, that rounding alone may reach at one point
    near: float = 3  # times the least error: a network within that is a parent too
    underfitted: float = 0.03  # a fit that leaves this share has not found the target's shape

    # Pruning descents
    headroom: float = 1.5  # one starts wider than its top by 1, and this times the top's root
    stride: int = 40  # for each so many neurons, one more is dropped at a time
    roomy_stride: int = 14  # the same above the top, where no network is wanted for itself
    most_descents: int = 2  # in a block, at effort 1
    structured: float = 1e-3  # until a deep network leaves less, a descent is worth twice the price
    precise: float = 1e-6  # above this share it may be stuck, so each block has a cold start
    heads: int = 2  # cold starts that race to begin a descent
    descent_ridges: tuple[Any, ...] = ((1.5, 0.4), (-0.3, 0.7))  # means and deviations, in turn
    steep: float = 20  # where the error falls so from the parent's, far better minima may be near
    overshoot: int = 2  # so its leader gains so many neurons, and is pruned again
    more_fits: int = 4  # an underfit may creep for hundreds of steps, and then fall by decades
    hopeless: float = 10  # times the error of the network below the block: there a descent ends
    drop_steps: float = 0.5  # of `optimizer.steps`, as the next drop's fit carries the work on
    cliff: float = 4  # a drop that costs this factor for each neuron may have been the wrong one
    drop_rivals: int = 3  # so then this many ways to drop are tried
    drop_trials: int = 3  # neurons of each layer whose loss is measured at the output
    imitation_ridge: float = 1e-4  # of the error, so that the others take on no wild weights

    # The race. Its breadth is about its number of starts.
    spare_starts: int = 4  # more than the parameters, as the smallest networks have few minima
    most_starts: int = 24
    fewest_starts: int = 2  # with less room there is no race, but one fit
    work: float = 450  # starts times parameters, as the largest networks are expensive
    work_residuals: int = 1024  # for which that holds. It falls with their root
    fewest_residuals: int = 512  # below that, a step costs about the same
    breadth_per_start: int = 4  # for each warm one, and each cold one
    breadth_per_variation: int = 6  # for each race of the leader's variations
    breadth_per_failure: int = 10  # for each such race that may gain nothing
    rugged: int = 4  # times as many of both, where kinks make many minima
    new_minimum: float = 0.999  # of the leader's error: above this, a rival has found the same
    first_round: int = 15  # steps that every start gets
    later_round: int = 30  # steps between later cuts
    cut: int = 3  # one in so many goes on after a round
    gain: float = 0.8  # over the breadth, the part of its error that more work should take off
    horizon: int = 5  # times the breadth squared, the steps in which a fit must be set to catch up

    # Fits
    explored_parameters: int = 112  # for each so many, a race runs on the `fewest_residuals`
    explored_rows: int = 4096  # and on at least so many rows of a table, or of one input
    # Steps on all rows, once a sample has brought a fit close: for each start that the race has
    # room for, and at least and at most. A precise fit without projection creeps, and takes more.
    last_steps: tuple[int, int, int] = (6, 5, 20)
    creeping_steps: tuple[int, int, int] = (100, 20, 1000)
    creeping: float = 0.8  # of its error: it goes on while `optimizer.steps` take it below this
    jacobian_values: int = 1 << 24  # a larger Jacobian is left to plain LM, which builds blocks
    lm_patience: int = 15  # steps: LM rejects several in a row while it finds its damping
    uphill_patience: int = 150  # steps, as the validation error rises while a fit goes uphill
    order_step: int = 56  # a step is compiled for a multiple of so many weights, to share programs
    least_chords: int = 8  # uses of a factorisation
    order_per_chord: int = 14  # the more weights, the cheaper a chord is beside a factorisation
    rising_chords: int = 3  # so many, or the first quarter, may rise before they fall
    # The usual strength of an annealed ridge, and the spread of its logarithm. Much more holds a
    # fit to a constant, and much less leaves it in a poor basin.
    ridge: tuple[float, float] = (0.025, 0.5)
    output_ridge: tuple[float, float] = (0.002, 3)  # the same under variable projection
    most_ridge: float = 0.4  # near 1, halving the weights would be worth doubling the error
    first_damping: float = 1  # long first steps would flatten neurons
    later_damping: float = 0.03  # for a fit that goes on
    table_ridge: float = 3  # over the root of the rows: large weights can swing unseen in gaps
    float32_ridge: float = 4 * 2**-23  # about the error that it adds for each unit of weights' norm

    # The least maximum error
    room_per_finalist: float = 3  # as the best in least squares may not be the best here
    breadth_per_norm_failure: int = 4  # for each race of variations that may gain nothing
    distinct: float = 0.98  # of a finalist's error: one above this has found the same minimum
    powers: tuple[float, ...] = (4, 16, 128, 1024)  # the last norm is within 1% of the maximum
    stage_steps: int = 25  # from each of those to the next
    norm_chords: tuple[int, int] = (6, 2)  # and those that may rise, as the weights of rows change
    norm_ridge: float = 1e-5  # only so that weights do not wander
    norm_damping: float = 1e-4  # the first, as such a fit begins at a minimum
    pool: int = 1 << 13  # points, and more on the faces, from which rows are drawn
    fewest_drawn: int = 32  # rows, or a fit on very few points would swing between them
    focus: float = 2  # the power of its error, by which a point is drawn
    highest: int = 4  # one in so many rows is among the highest of the pool
    kept: int = 2  # and one in so many among the highest of the last fit's rows
    own_rounding: float = 3  # times what its weights' last bits are worth: that is no error to fit
    exchanges: int = 8  # times that worst points may join the rows
    joining_error: float = 1.02  # times the largest on the rows, above which they join

    # Starts
    start_rows: int = 2048  # that they are made from, as that is done on the host
    fewest_trial_rows: int = 256  # to try neurons out on
    trial_rows_per_weight: int = 10  # of the first layer
    shake: float = 0.1  # of each parameter: enough to leave a minimum, and to keep the fit's shape
    turning: float = 0.4  # the chance that a variation turns neurons round instead
    most_moved: int = 3  # neurons in one relocation
    steepness: tuple[float, float] = (0.25, 0.6)  # first neurons do best when they overlap widely
    flank_steepness: tuple[float, float] = (1.3, 2.3)  # the same for one neuron in each period
    most_overhang: float = 0.5  # and reach past the data
    jitter: float = 0.7  # of their spacing, in half of the starts
    slope_spread: float = 0.7  # of the logarithm of a deep network's new neuron's slope
    deep_dictionary: int = 48  # it is the best of so many, while the fit is rough
    knot_sites: int = 512  # places at which a straight piece may end; the cost is their square
    most_turned: int = 24  # neurons whose sides are all tried at once, in 2¹² sums for each half
    turning_rounds: int = 6  # of so many, where there are more
    turnings: int = 12  # the nearest ways, which are then judged by their errors
    turned_starts: int = 3  # and the best of those, which are fitted
    skip_share: float = 0.5  # of the race's room: what is left after a race with a skip connection

    # Growth of one layer, from a dictionary of neurons
    dictionary: int = 256  # neurons to choose from
    dictionary_per_neuron: int = 4  # and so many more for each that is missing
    flattest: float = 0.3  # slope on the box [-1, 1]: nearly straight
    steepest: float = 8  # times the neurons along one input
    even_chance: float = 0.5  # of the mean error: a centre may also fall where the error is small
    outside: int = 8  # one in so many is pushed outwards, to serve the ends
    borrowed: int = 4  # one in so many takes a present neuron's slope
    borrowed_scaling: float = 0.5  # with this spread of its logarithm
    alike: float = 0.5  # the chance that all resemble present neurons, unless those underfit
    alike_scaling: float = 0.1  # the deviation of such a neuron's log slope
    alike_shift: float = 0.7  # and of its bias
    respaced_scaling: tuple[float, float] = (0.9, 1.05)  # respaced neurons are this much steeper
    respaced_power: float = 0.6  # and follow the change in spacing to up to this power

    # A layer that passes values on
    passing_neurons: int = 4  # for each value, at most: more cancel no more digits
    passing_probes: int = 256  # points beside the samples, which could lie in a plane
    passing_rows: int = 4096  # on which the two networks are compared
    passing_margin: float = 2  # the values may be so much larger between those
    passing_slack: float = 16  # times the root of epsilon, which one curved neuron loses of a value
    # Where activations are straight, or turn from convex to concave.
    passing_centres: tuple[float, ...] = (0, 1, -1, 0.5**0.5, 4, 32)

    # Cross-validation
    shared_tops: tuple[int, ...] = (8, 32)  # one descent's networks are alike, so small gaps tell
    few_parameters: int = 512  # above that, a descent's top is the next power of two, to save time
    promising: float = 0.5  # of the best pooled error: a race that gains less is fitting the noise
    least_freedom: float = 0.1  # the part of the rows that is taken to be left after fitting
    head_steps: int = 30  # for the widest network
    fold_drop_steps: int = 8  # after each drop, as the next one's fit carries the work on
    lone_steps: int = 70  # for a model that cannot drop neurons
    settling_steps: int = 40  # for the network that is saved
    planned_steps: int = 320  # which only sets how often errors are recorded
    table_slope: float = 1.5  # of a start: under a ridge, flatter neurons become alike
    synthetic_per_row: int = 4
    most_synthetic: int = 1500  # as each costs as much as a real row
    settling_synthetic: int = 4  # times those for the saved network, which can swing between few

    # The Gaussian process that makes synthetic rows
    most_teacher_rows: int = 2000  # as its cost is their cube
    likelihood_rows: int = 500  # to tune its kernel on, for the same reason
    likelihood_steps: int = 20
    first_noise: float = 0.05  # of the signal's variance
    log_noises: tuple[float, float] = (-18, 2)  # bounds that keep the kernel matrix solvable
    log_rates: tuple[float, float] = (-8, 3)  # the same
    alike_rates: float = 0.5  # the penalty on each log rate's squared distance from their mean
    neighbours: int = 10  # whose distances set how far a row is moved
    reaches: tuple[float, float] = (0.25, 1.75)  # of the reach: new rows come both near and far


TUNING = Tuning()
