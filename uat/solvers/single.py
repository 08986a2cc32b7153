"""One run of one optimizer from one start. The engine vmaps this."""

from dataclasses import dataclass

from uat.engine.recipe import FirstOrder, Lbfgs, SingleFit
from uat.solvers import gradient
from uat.solvers.levenberg import levenberg_marquardt
from uat.solvers.loop import Fit, Limits, Schedule, train
from uat.solvers.model import Architecture, Data, Model, Net


@dataclass(frozen=True)
class SingleRun:
    architecture: Architecture
    settings: SingleFit
    objective: str

    def __call__(self, net: Net, data: Data, limits: Limits) -> Fit:
        settings, objective = self.settings, self.objective
        model, points = Model(self.architecture, net.widths, net.activation), len(data.x)
        epoch = settings.steps_per_epoch(points)
        schedule = Schedule.plan(settings, settings.total_steps(points), epoch)
        if isinstance(settings, FirstOrder):
            stepper = gradient.first_order(model, net, data, settings, schedule, objective)
        elif isinstance(settings, Lbfgs):
            stepper = gradient.lbfgs(model, net, data, objective)
        else:
            stepper = levenberg_marquardt(model, net, data, objective)
        return train(model, net.weights, data, stepper, schedule, settings, objective, limits)
