"""What Hydra's users expect: primary configs, interpolation, Hydra's settings and completion."""
# ruff: noqa: F811

import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml
from commands import CHECKOUT, TINY, UAT, configs, finish, start, table, uat, write  # noqa: F401
from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra

from uat.core.presets import presets


@pytest.mark.parametrize(
    "defaults",
    [
        "[{target: runge}, {optimizer: lm}]",
        "[config, {override target: runge}, {override /optimizer: lm}, _self_]",
        "[_self_, {target: runge}, {override optimizer: lm}]",
        "[shared]",
    ],
)
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("mine", "--config-dir own --config-name mine"),
        ("mine", "-cp own -cn mine.yaml"),
        ("config", "-cd own -cn config"),
        ("config", "--config-path own"),
    ],
)
def test_a_users_primary_config(configs, defaults, name, options):
    write("own/shared.yaml", "defaults: [{override target: runge}, {override optimizer: lm}]")
    write(f"own/{name}.yaml", f"defaults: {defaults}\nwidth: 2..3\ndataset: {{points: 1e2}}")
    [job] = configs(*options.split())
    assert job["target"] == presets("target")["runge"] | {"params": {}, "region": None}
    assert (job["optimizer"]["name"], job["width"], job["dataset"]["points"]) == ("lm", "2..3", 100)
    jobs = configs(*options.split(), "target=sine,abs", "width=7")
    assert [(job["target"]["name"], job["width"]) for job in jobs] == [("sine", 7), ("abs", 7)]


def test_a_primary_config_is_used_only_when_named(configs, uat):
    write("own/config.yaml", "depth: 2")
    write("own/paper.yaml", "depth: 3")
    assert configs("-cd", "own") == configs()
    assert "Did you mean paper?" in uat("sweep", "-cd", "own", "-cn", "papr", refused=True)
    assert "--config-dir" in uat("sweep", "-cn", "paper", refused=True)


def test_a_primary_config_has_its_own_groups_and_search_path(configs):
    write("more/size/small.yaml", "# @package _global_\nwidth: 2")
    write("more/size/large.yaml", "# @package _global_\nwidth: 9")
    write("mine.yaml", "defaults: [{size: small}]\nhydra: {searchpath: ['file://more']}")
    own = ("-cd", ".", "-cn", "mine")
    assert [job["width"] for job in configs(*own) + configs(*own, "size=large")] == [2, 9]
    assert configs("hydra.searchpath=[file://more]", "size=large")[0]["width"] == 9


def test_a_printed_config_is_a_primary_config(configs, uat):
    arguments = ("optimizer=adam", "target=runge", "width=1,2", "tolerance=0.1")
    write("again.yaml", uat("sweep", *arguments, "--cfg", "job"))
    assert configs("-cd", ".", "-cn", "again") == configs(*arguments)


def test_hydras_interpolations_speak_of_each_job(configs):
    label = "${hydra:job.num} ${hydra:runtime.choices.target} ${hydra:job.override_dirname} ${seed}"
    write("mine.yaml", f"dataset:\n  name: {label}\nhydra: {{job: {{name: n}}}}")
    out = "out=${hydra:runtime.cwd}/${hydra:job.name}/${hydra:job.config_name}/${now:%f}"
    jobs = configs("-cd", ".", "-cn", "mine", "target=runge,sine", "seed=3", out)
    assert [job["dataset"]["name"] for job in jobs] == [
        "0 runge seed=3,target=runge 3",
        "1 sine seed=3,target=sine 3",
    ]
    assert Path(jobs[0]["out"]).parent == Path("n/mine").absolute()


def test_a_node_with_a_target_takes_any_key(uat):
    write("optimizer/mine.yaml", "defaults: [adam]\n_target_: a.B\nb1: 0.5")
    shown = uat("sweep", "-cd", ".", "optimizer=mine", "optimizer.b2=0.25", "--help")
    node = yaml.safe_load(shown.partition("\nConfig:")[2])["optimizer"]
    assert node.items() >= {"_target_": "a.B", "b1": 0.5, "b2": 0.25, "lr": 0.01}.items()


@pytest.mark.slow
def test_the_environment_is_set_before_jax_starts():
    set_here = ("width=1", "out=a", "+hydra.job.env_set.JAX_PLATFORMS=cpu")
    finish(start(UAT, "sweep", *TINY, *set_here, JAX_PLATFORMS="none_such"))
    assert table("a")["width"].tolist() == [1]


def test_a_study_takes_a_primary_config_and_its_environment(uat):
    source = """
import os
from dataclasses import dataclass
from pathlib import Path
GREETING = os.environ["GREETING"]
@dataclass(frozen=True)
class Config:
    greeting: str = GREETING
    steps: int = 1
    twin: int = "${steps}"
    place: Path = Path("a")
    sizes: tuple[int, ...] = (1, 2)
def run(lab, config): pass
"""
    write("mine.py", source)
    write("own/a.yaml", "place: ${hydra:runtime.cwd}\nhydra: {job: {env_set: {GREETING: hello}}}")
    shown = uat("study", "mine.py", "-cd", "own", "-cn", "a", "steps=1e3", "sizes=4", "-c", "job")
    expected = {"greeting": "hello", "steps": 1000, "twin": 1000, "place": str(Path.cwd())}
    assert yaml.safe_load(shown).items() >= (expected | {"sizes": [4]}).items()
    assert "GREETING" not in os.environ


@pytest.mark.parametrize("command", ["sweep", "study reciprocal"])
@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("run.dir", "a"),
        ("sweep.dir", "a"),
        ("sweep.subdir", "a"),
        ("output_subdir", "a"),
        ("job.chdir", "true"),
        ("job.num", "3"),
        ("callbacks.mine._target_", "a.B"),
        ("sweeper.params.depth", "2"),
        ("sweeper.max_batch_size", "2"),
        ("launcher.partition", "a"),
        ("mode", "RUN"),
        ("verbose", "true"),
        ("job_logging.root.level", "INFO"),
        ("help.header", "a"),
        ("runtime.output_dir", "a"),
    ],
)
def test_a_setting_that_would_have_no_effect_is_refused(uat, command, key, value):
    nested = yaml.safe_load(value)
    for part in reversed(key.split(".")):
        nested = {part: nested}
    write("mine.yaml", yaml.safe_dump({"hydra": nested}))
    for given in ([f"++hydra.{key}={value}"], ["-cd", ".", "-cn", "mine"]):
        message = uat(*command.split(), *given, "--cfg", "job", refused=True)
        assert f"hydra.{key.partition('.')[0]}" in message


def test_a_setting_that_says_what_is_so_is_accepted(configs):
    true = ("hydra.job.chdir=false", "hydra.output_subdir=null", "hydra.mode=MULTIRUN")
    assert configs(*true) == configs()


@pytest.mark.parametrize(
    ("text", "arguments", "said"),
    [
        ("launcher: slurm", "", "override /launcher"),
        ("optimizer: adam", "", "optimizer"),
        ("depth: deep", "", "depth=deep"),
        ("depth: ???", "", "depth"),
        ("objective: mse", "tolerance=0.1", "contradicts"),
        ("out: ${hydra:runtime.output_dir}", "", "runtime.output_dir"),
        ("hydra: {job: {env_copy: [NO_SUCH_VARIABLE]}}", "", "NO_SUCH_VARIABLE"),
        ("hydra: {job: {env_set: {A: '${depth}'}}}", "depth=1,2", "cannot be swept"),
        ("", "out=${hydra:", "cannot be read"),
        ("", "hydra.job.env_set.A=1", "+hydra.job.env_set.A=1"),
        ("- a", "", "key: value"),
        ("", "hydra.runtime.cwd=a", "hydra.runtime.cwd"),
        ("", "hydra/launcher=submitit_local hydra.launcher.submitit_folder=a", "out="),
    ],
)
def test_a_faulty_primary_config_is_refused(uat, text, arguments, said):
    write("mine.yaml", text)
    own = ("-cd", ".", "-cn", "mine", *arguments.split())
    assert said in uat("sweep", *own, "--cfg", "job", refused=True)


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("sweep width=0", "width=0"),
        ("sweep optimizer=adam optimizer.lr=-1", "optimizer.lr=-1"),
        ("sweep activation=tahn", "tanh"),
        ("sweep target=formula target.expr=x+*", "x+*"),
        ("sweep target=formula depth=0", "depth=0"),
        ("sweep dataset=csv dataset.val_fraction=2", "dataset.val_fraction=2"),
        ("sweep dataset=weather dataset.x=Rain", "Rain"),
        ("sweep optimizer.steps=2.5", "optimizer.steps=2.5"),
        ("sweep depth.x=1", "depth.x"),
        ("sweep device=tpu", "device=tpu"),
        ("study reciprocal lr=-1", "lr=-1"),
        ("study reciprocal width=0", "width=0"),
        ("study reciprocal steps=many", "steps=many"),
        ("study reciprocal device=cpu,gpu", "device"),
        ("study rates activation=tahn", "tanh"),
        ("study bins fit.target=x+*", "x+*"),
        ("study nowhere.py", "nowhere.py"),
    ],
)
def test_cfg_checks_values(uat, command, said):
    assert said in uat(*command.split(), "--cfg", "job", refused=True)
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("uat sw", "sweep"),
        ("uat sweep wid", "width="),
        ("uat sweep target=ru", "target=runge"),
        (
            "uat sweep target.expr=sin(x) width=1,2 optimizer=sgd,lm optimizer.mo",
            "optimizer.momentum=",
        ),
        ("uat sweep -cd own target=da", "target=damped"),
        ("/a/python3.11 scripts/sweep.py dataset=csv dataset.pa", "dataset.path="),
        ("uat sweep optimizer=nothing -cd nowhere wid", ""),
        ("uat study reci", "reciprocal"),
        ("uat study reciprocal linear.de", "linear.depth."),
    ],
)
def test_completion(uat, monkeypatch, line, offered):
    write("own/target/damped.yaml", "expr: x")
    monkeypatch.setenv("COMP_LINE", line)
    assert uat("sweep", "-sc", "query=bash").strip() == offered


@pytest.mark.parametrize("program", ["uat sweep", "python scripts/sweep.py"])
@pytest.mark.slow
def test_completion_installs_into_bash(program):
    Path("scripts").symlink_to(CHECKOUT / "scripts")
    script = f"""
eval "$({program} -sc install=bash)"
COMP_LINE="{program} optimizer=ada"; COMP_POINT=${{#COMP_LINE}}; COMP_CWORD=2
$(complete -p {program.split()[0]} | sed -E 's/.*-F ([^ ]+).*/\\1/')
echo "${{COMPREPLY[@]}}"
"""
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    assert "optimizer=adam" in finish(start("bash", "--norc", "-c", script, PATH=path)).split()


def test_pythons_presets_and_a_callers_hydra_leave_each_other_alone(monkeypatch):
    @dataclass
    class Theirs:
        classes: int = 10

    store = ConfigStore.instance()
    monkeypatch.setattr(store, "repo", {"hydra": store.repo["hydra"]})
    for name in ("csv", "mnist"):
        store.store(name, Theirs, group="dataset")
    write("theirs.yaml", "defaults: [{dataset: csv}]")
    presets.cache_clear()
    with initialize_config_dir(str(Path.cwd()), version_base="1.3"):
        hydra = GlobalHydra.instance().hydra
        assert presets("dataset")["csv"] == {"name": "csv", "path": None}
        assert "mnist" not in presets("dataset")
        assert GlobalHydra.instance().hydra is hydra
        assert compose("theirs") == {"dataset": {"classes": 10}}
    assert set(store.repo) == {"hydra", "dataset"}


@pytest.mark.parametrize("group", ["target", "dataset", "optimizer", "launcher"])
def test_every_file_of_a_group_is_a_preset(group):
    assert set(presets(group)) == {path.stem for path in (CHECKOUT / "conf" / group).iterdir()}
