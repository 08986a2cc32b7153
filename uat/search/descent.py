"""Down from a roomy network, a neuron at a time. With room to spare a fit finds the target's
structure, and the smaller networks keep it."""

import math
from collections.abc import Iterable

from numpy.random import Generator

from uat.core.grid import Key
from uat.jobs.job import Job
from uat.search.base import Entrant, Search, together
from uat.search.race import Race
from uat.search.starts import Starts
from uat.solvers.fading import E

_ROOM, _SPARE = E("ROOM", 1.25), int(E("SPARE", 4))  # a line starts so many times its block's top, and so many neurons more
_BREADTH_PER_LINE, _MOST_LINES = E("BPL", 2), E("ML", 4)
_RIVALS = int(E("RIV", 2))  # ways to drop a neuron that are raced
_STRIDE = int(E("STR", 40))  # of so many neurons, one more is dropped at a time
_RIDGE_SPREAD = E("RSP", 1.0)


def descend(
    job: Job, first: Key, starts: Starts, block: range, parent: Entrant | None, rng: Generator
) -> Search[list[Entrant]]:
    """The networks on a few lines of descent through a block of widths."""
    lowest, top, roomy = (
        job.recipe.equal_layers(width)
        for width in (block[0], block[-1], int(_ROOM * block[-1]) + _SPARE)
    )
    race = Race.at(job, first, top)
    effort = job.recipe.optimizer.effort
    lines = round(min(race.room / _BREADTH_PER_LINE, _MOST_LINES * effort)) * starts.can_drop

    def line(index: int, rng: Generator) -> Search[list[Entrant]]:
        own = Race.at(job, first, top, rng.lognormal(0, _RIDGE_SPREAD))
        entrants: Iterable[Entrant] = [starts.fresh(roomy, rng)]
        if parent and not index:
            entrants = starts.at(job.budget_of(roomy), [parent], 0, rng)
        found = []
        while (leader := (yield from own.run(entrants))[0]).error < math.inf:
            found.append(leader._replace(method="descent"))
            if job.budget_of(leader.hidden) <= job.budget_of(lowest):
                break
            for _ in range(sum(leader.hidden) // _STRIDE):
                leader = starts.dropped(leader, 0)
            entrants = [starts.dropped(leader, rank) for rank in range(_RIVALS)]
        if E('V',0): print(block,index,f'{own.fitter._ridge:.2f}',' '.join(f'{"-".join(map(str,it.hidden))}:{-math.log10(it.error):.1f}/{it.fit.steps}' for it in found),flush=True)
        return found

    found = yield from together([line(*it) for it in enumerate(rng.spawn(lines))])
    return [entrant for entrants in found for entrant in entrants]
