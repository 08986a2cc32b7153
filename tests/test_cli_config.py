"""Help, the composed config, users' presets and refusals."""
# ruff: noqa: F811

import re
import shlex
import shutil
import sys
from dataclasses import asdict
from pathlib import Path

import pytest
from commands import CHECKOUT, TINY, configs, finish, start, uat, write  # noqa: F401

from uat.cli.main import COMMANDS, main
from uat.cli.plans import checked_plans
from uat.core.presets import flattened
from uat.jobs.recipe import Recipe
from uat.solvers.settings import OPTIMIZERS


def examples(capsys):
    """Every command that the help texts and the manual's pages on the command line show."""
    for command in COMMANDS:
        try:
            main([command, "--help"])
        except SystemExit as exit_:
            assert exit_.code == 0
    pages = [(CHECKOUT / "docs" / page).read_text() for page in ("command-line.md", "cluster.md")]
    text = "\n".join([capsys.readouterr().out, *pages]).replace("\\\n", "")
    return re.findall(r"^ *(uat (?:sweep|study|report|publish)\b.*)", text, re.MULTILINE)


@pytest.mark.parametrize("shell", [["bash", "--norc"], ["zsh", "-f"]], ids=["bash", "zsh"])
def test_examples_paste_into_the_shell(shell, capsys):
    if not shutil.which(shell[0]):
        pytest.skip(f"{shell[0]} is not installed")
    lines = examples(capsys)
    script = "\n".join(["uat() { printf '%s\\n' uat \"$@\"; }", *lines])
    words = [word for line in lines for word in shlex.split(line)]
    assert len(lines) > 15
    assert finish(start(*shell, "-c", script)).splitlines() == words


def test_each_value_of_a_constant_makes_a_job(configs):
    formula = "target=runge", "target.expr=sin(k*t)", "target.domain={t:[0,pi]}"
    plans = checked_plans(configs(*formula, "target.params.k=1..2,2.0,0.5"))
    assert [plan.job.settings["target.params.k"] for plan in plans] == [1, 2, 0.5]
    assert plans[2].job.problem.train.y[-1] == pytest.approx(1)


@pytest.mark.slow
def test_the_examples_of_sweeps_are_valid(capsys, configs):
    write("days.csv", "MinTemp,MaxTemp\n" + "".join(f"{i},{i * i}\n" for i in range(30)))
    manual = (CHECKOUT / "docs" / "command-line.md").read_text()
    for path, text in re.findall(r"```yaml\n# (presets/\S+)\n(.*?)```", manual, re.DOTALL):
        write(path, text)
    sweeps = [shlex.split(line)[2:] for line in examples(capsys) if line.startswith("uat sweep")]
    for arguments in (arguments for arguments in sweeps if "--cfg" not in arguments):
        assert checked_plans(configs(*arguments))


def test_a_budget_takes_the_place_of_width(uat, configs):
    jobs = configs("depth=1,2,4", "neurons=range(1,3),3..3")
    assert {(job["width"], tuple(job["neurons"])) for job in jobs} == {(None, (1, 2, 3))}
    plans = [(plan.job.recipe.axis, plan.grid.budgets) for plan in checked_plans(jobs)]
    assert plans == [("neurons", (1, 2, 3)), ("neurons", (2, 3))]
    assert "takes neurons=3" in uat("sweep", "depth=4,3", "neurons=1,2", refused=True)
    assert "only one" in uat("sweep", "width=1..30", "parameters=9", refused=True)
    assert "axis" in uat("sweep", "axis=neurons", refused=True)


def test_the_manual_names_every_key(configs):
    jobs = configs("optimizer=glob(*)") + configs("dataset=csv")
    manual = (CHECKOUT / "docs" / "command-line.md").read_text()
    keys = {key for job in jobs for key in flattened(job)} - {"optimizer.name", "model.name"}
    assert {key for key in keys if f"`{key}`" not in manual} == set()


def test_help_and_cfg_load_no_heavy_library_and_write_nothing():
    code = f"""
import runpy, sys
for script, *arguments in [["sweep", "--help"], ["sweep", "--cfg", "job"], ["study"]]:
    sys.argv[1:] = arguments
    try:
        runpy.run_path({str(CHECKOUT / "scripts")!r} + f"/{{script}}.py")
    except SystemExit as exit:
        assert exit.code == 0
assert not {{"jax", "pandas", "matplotlib", "wandb", "scipy"}} & set(sys.modules)
"""
    output = finish(start(sys.executable, "-c", code))
    assert all(word in output for word in ("Examples", "optimizer:", "sixty_neurons"))
    assert list(Path().iterdir()) == []


def test_the_defaults_are_those_of_the_python_interface(configs):
    plans = checked_plans(configs("optimizer=glob(*,exclude=optax)"))
    recipes = {plan.job.recipe.optimizer.name: plan.job.recipe for plan in plans}
    assert recipes == {name: Recipe(kind()) for name, kind in OPTIMIZERS.items()}
    [default] = checked_plans(configs())
    assert default.job.recipe == Recipe()
    assert asdict(default.grid)["budgets"] == tuple(range(1, 31))


def test_batched_axes_make_one_job_and_other_keys_a_job_each(configs):
    axes = ("width=range(1,4),10", "activation=glob(relu*)", "seed=0..1", "optimizer.lr=0.1,0.2")
    jobs = configs(*axes, "optimizer=adam", "target=runge,parabola", "-m", "depth=1..2")
    assert [(job["target"]["name"], job["depth"]) for job in jobs] == [
        ("runge", 1), ("runge", 2), ("parabola", 1), ("parabola", 2),
    ]  # fmt: skip
    for job in jobs:
        batched = job["width"], job["activation"], job["seed"], job["optimizer"]["lr"]
        assert batched == ([1, 2, 3, 10], ["relu", "relu2"], [0, 1], [0.1, 0.2])


def test_a_key_goes_to_the_swept_presets_that_have_it(configs):
    jobs = configs("optimizer=sgd,lm", "optimizer.lr=0.3", "optimizer.momentum=0,0.9")
    found = [
        (job.settings["optimizer"], job.settings.get("optimizer.momentum"), grid.lrs)
        for job, grid, _ in checked_plans(jobs)
    ]
    assert found == [("sgd", 0, (0.3,)), ("sgd", 0.9, (0.3,)), ("lm", None, (0,))]


def test_a_tolerance_implies_the_maximum_error(configs):
    [(job, grid, _)] = checked_plans(configs("tolerance=1e-3"))
    assert (job.recipe.objective.name, grid.tolerance) == ("max", 1e-3)


def test_a_formula_with_two_outputs_reaches_the_problem(configs):
    formula = "target.expr=[where(x >= 1, x^2, 0), max(x,2)]"
    [plan] = checked_plans(configs("target=formula", formula, "target.domain=[0,sqrt(9)]"))
    x, y = plan.job.problem.train
    assert (x[[0, -1], 0].tolist(), y[[0, -1]].tolist()) == ([0, 3], [[0, 2], [9, 3]])


def test_odd_paths_and_column_names_reach_the_table(configs, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    x, y = "<b>T</b> $x_1$ ${oc.env:HOME}", "=1+1, in °C"
    rows = "".join(f"{i},{2 * i}\n" for i in range(20))
    write("my Größen (1)/${a}.csv", f'{x},"{y}"\n{rows}')
    path = "dataset.path=~/my Größen (1)/${a}.csv"
    [plan] = checked_plans(configs("dataset=csv", path, f"dataset.x={x}", f"dataset.y={y}"))
    problem = plan.job.problem
    assert (problem.input_names, problem.output_names) == ((x,), (y,))
    assert (problem.train.y == 2 * problem.train.x).all()


@pytest.mark.parametrize("start_from", [True, False])
def test_users_own_presets(configs, start_from):
    def preset(path, base, text):
        write(f"my presets é/{path}.yaml", (f"defaults: [{base}]\n" if start_from else "") + text)

    preset("target/damped", "formula", "expr: exp(-x)*cos(9*x)\ndomain: [0, 3]")
    preset("dataset/rough", "grid", "noise: 0.1")
    preset("optimizer/quick", "adam", "name: adam\nlr: [1e-2, 1e-3]")
    choices = ("target=damped", "dataset=rough", "optimizer=quick")
    overrides = ("optimizer.steps=7", "dataset.points=9")
    [(job, grid, _)] = checked_plans(configs(*choices, "-cd", "my presets é", *overrides))
    expected = {
        "target": "damped", "target.domain": "[0,3]", "dataset": "rough", "dataset.noise": 0.1,
        "dataset.points": 9, "optimizer": "adam", "optimizer.steps": 7,
    }  # fmt: skip
    assert job.settings.items() >= expected.items()
    assert grid.lrs == (0.01, 0.001)


@pytest.mark.parametrize(
    ("preset", "text", "said"),
    [
        ("target/runge", "expr: x", "name of a bundled preset"),
        ("target/mine", "expr: x\ndomian: [0, 1]", "Did you mean domain"),
        ("target/mine", "expr: [x", "mine.yaml"),
        ("target/mine", "- x", "`key: value` lines"),
        ("target/mine", "defaults: [nothing]", "nothing"),
        ("optimizer/mine", "lr: 0.1", "which optimizer"),
        ("experiment/mine", "# @package _global_\nwidht: 3", "Did you mean width"),
    ],
)
def test_a_faulty_preset_is_refused(uat, preset, text, said):
    write(f"own/{preset}.yaml", text)
    assert said in uat("sweep", "--config-dir=own", preset.replace("/", "="), refused=True)


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("sweep width=0", "width=0 is not allowed"),
        ("sweep width=range(5,5)", "width=range(5,5) is empty"),
        ("sweep width=2.5", "width=2.5 is not allowed"),
        ("sweep activation=tahn", "Did you mean tanh?"),
        ("sweep activation=glob(z*)", "matches nothing"),
        ("sweep activaton=tanh", "Did you mean activation?"),
        ("sweep +activaton=tanh", "Did you mean activation?"),
        ("sweep target.domain=[1,0]", "the low end comes first"),
        ("sweep width=1..1000000000", "the limit is 100,000"),
        ("sweep width=1..2000 seed=1..2000", "the limit is 1,000,000"),
        ("sweep width=1..1000 seed=1..600 depth=1,2 optimizer=sgd", "1,000,000 networks in all"),
        ("sweep width=100000 depth=3 optimizer=adam", "the limit is"),
        ("sweep depth=1..50 dataset.seed=1..50", "the limit is 1,000"),
        ("sweep depth=1,0", "depth=0"),  # the first job is valid, and must not train
        ("sweep target=formula target.expr=x,x+*", "x+*"),
        ("sweep target.expr=${oc.env:HOME}", "${oc.env:HOME} is not a formula"),
        ("sweep target=sin(x)", "target=formula"),
        ("sweep target=runge,formula target.expr=x", "replace that of target=runge"),
        ("sweep target=runge dataset=boston", "no effect on a table"),
        ("sweep optimizer=adma", "Did you mean adam?"),
        ("sweep optimizer=lm optimizer.lr=0.1", "goes with optimizer=adam or"),
        ("sweep optimizer=adam optimizer.lr=null", "a number above 0"),
        ("sweep steps=5", "Did you mean optimizer.steps?"),
        ("sweep tolerance=0.1 objective=mse", "contradicts"),
        ("sweep device=cpu,auto", "cannot be swept"),
        ("sweep shards=0", "shards=0"),
        ("sweep wandb.mode=onlin", "Did you mean online?"),
        ("sweep out=", "out= is empty"),
        ("sweep hydra.run.dir=a", "out="),
        ("sweep hydra.launcher.partition=a", "launcher=slurm"),
        ("sweep hydra/launcher=submitit_local out=100%", "has a %"),
        ("sweep width 3", "key=value"),
        ("sweep --width=3", "key=value"),
        ("sweep --config-dir=nowhere", "not a folder"),
        ("swep", "Did you mean sweep?"),
        ("study reciprocol", "Did you mean reciprocal?"),
        ("study reciprocal stepz=3", "Did you mean steps?"),
        ("study reciprocal lr=-1 out=a wandb.mode=disabled", "lr=-1"),
        ("report", "No folder"),
        ("report nowhere", "not a sweep's folder"),
        ("publish nowhere", "not a sweep's folder"),
        ("publish . wandb.projcet=a", "Did you mean wandb.project?"),
    ],
)
def test_a_refusal_is_one_line_and_leaves_nothing(uat, command, said):
    message = uat(*command.split(), refused=True)
    assert said in message
    assert len(message.splitlines()) == 1
    assert len(message) < 400
    assert list(Path().iterdir()) == []


def test_a_missing_gpu_is_refused(uat):
    import jax

    if jax.default_backend() == "gpu":
        pytest.skip("this machine has one")
    assert "device=cpu" in uat("sweep", *TINY, "device=gpu", refused=True)
    assert list(Path().iterdir()) == []
