"""Down from a roomy network, a neuron at a time. With room to spare a fit finds the target's
structure, and the smaller networks keep it."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.random import Generator

from uat.core.grid import Key
from uat.jobs.job import Job
from uat.search.base import Entrant, Search, together
from uat.search.race import Race
from uat.search.starts import Starts
from uat.solvers.fading import E

_ROOM, _SPARE = E("ROOM", 1.25), int(E("SPARE", 4))  # a line starts so many times its block's top, and so many neurons more
_BREADTH_PER_LINE, _MOST_LINES = E("BPL", 2), E("ML", 3)
_STRIDE = int(E("STR", 40))  # of so many neurons, one more is dropped at a time
_RIDGE_SPREAD = E("RSP", 1.0)


def descend(
    job: Job, first: Key, starts: Starts, block: range, parent: Entrant | None
) -> Search[list[Entrant]]:
    """The networks on a few lines of descent through a block of widths."""
    lowest, top, roomy = (
        job.recipe.equal_layers(width)
        for width in (block[0], block[-1], int(_ROOM * block[-1]) + _SPARE)
    )
    room = Race.at(job, first, top).room * starts.can_drop
    lines = int(min(room / _BREADTH_PER_LINE, math.ceil(_MOST_LINES * job.recipe.optimizer.effort)))

    def line(index: int, rng: Generator) -> Search[list[Entrant]]:
        own = Race.at(job, first, top, rng.lognormal(0, _RIDGE_SPREAD))
        guide = None if index % 2 else parent
        [leader, *_] = yield from own.run(starts.newcomers(job.budget_of(roomy), guide, 2, rng))
        found = [leader]
        while leader.error < math.inf and job.budget_of(leader.hidden) > job.budget_of(lowest):
            parent_ = leader
            stride = _STRIDE if job.budget_of(leader.hidden) <= job.budget_of(top) else E("STA", 14)
            for _ in range(int(sum(leader.hidden) // stride)):
                parent_ = starts.dropped(parent_, 0)
            field = yield from own.run([starts.dropped(parent_, rank) for rank in range(1 + (lines == 1))])
            if field[0].error > E("CLIFF", 4) * leader.error:
                others = [starts.dropped(parent_, rank) for rank in range(len(field), int(E("RIV", 3)))]
                field += yield from own.run(others, field[0].error)
            leader = min(field, key=lambda it: it.error)
            found.append(leader._replace(method="descent"))
        if E('V',0): print(block,index,f'{own.fitter._ridge:.2f}',' '.join(f'{"-".join(map(str,it.hidden))}:{-math.log10(it.error):.1f}/{it.fit.steps}' for it in found),flush=True)
        return found

    rng = np.random.default_rng([first.seed, block[0], block[-1]])
    found = yield from together([line(*it) for it in enumerate(rng.spawn(lines))])
    return [entrant for entrants in found for entrant in entrants]
