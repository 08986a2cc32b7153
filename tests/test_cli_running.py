"""Sweeps, studies and reports from the command line, and what they survive."""
# ruff: noqa: F811

import errno
import json
import os
import shlex
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
import yaml
from commands import (  # noqa: F401
    TINY,
    UAT,
    after_first_network,
    assert_same_table,
    batches,
    draw_here,
    finish,
    start,
    table,
    times_trained,
    uat,
    wait_until,
)
from stored_sweeps import stored_sweep

from uat.cli.drawing import drawer
from uat.cli.follow import following, next_pause
from uat.core.checks import UatError
from uat.core.helpers import helper
from uat.results.store import StoredJob
from uat.tracking.settings import WandbSettings
from uat.views.figures import Plot


@pytest.fixture
def sweep(uat, monkeypatch):
    """Without the figures, which take most of a tiny sweep's time."""
    monkeypatch.setattr("commands.draw_here", lambda results: "")
    return lambda *arguments, **options: uat("sweep", *TINY, *arguments, **options)


def test_jobs_share_one_new_folder_and_nothing_is_left_outside_it(uat):
    output = uat("sweep", *TINY, "target=runge,parabola", "width=3,1", "optimizer.lr=0.1,0.2")
    [folder] = Path("outputs").iterdir()
    assert list(Path().iterdir()) == [Path("outputs")]
    assert str(folder) in output
    assert table(folder)[["target", "optimizer.lr", "width"]].to_numpy().tolist() == [
        [target, lr, width]
        for target in ("runge", "parabola")
        for lr in (0.1, 0.2)
        for width in (1, 3)
    ]
    assert (folder / "error_vs_neurons.png").read_bytes().startswith(b"\x89PNG")
    assert "parabola" in (folder / "report.html").read_text()
    kept = [yaml.safe_load(path.read_text()) for path in sorted(folder.glob("launches/*/*.yaml"))]
    assert [config["target"]["name"] for config in kept] == ["runge", "parabola"]
    assert {config["out"] for config in kept} == {str(folder.absolute())}


def test_a_changed_setting_or_data_file_adds_a_curve(sweep, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    folder = Path("my résultats, ${x}")

    def run(slope, *arguments):
        Path("a.csv").write_text("x,y\n" + "".join(f"{i},{slope * i}\n" for i in range(26)))
        of_table = ("dataset=csv,grid", "dataset.path=a.csv", "dataset.x=x", "dataset.y=y")
        sweep(*of_table, "width=1", f"out=~/{folder}", *arguments)
        return table(folder).query("dataset == 'csv'").reset_index(drop=True)

    first = run(1)
    assert run(1).equals(first)
    assert times_trained(folder) == 2
    run(100)
    last = run(100, "optimizer.lr=0.5")
    assert last["curve"].nunique() == 3
    assert last[:1].equals(first)
    assert last["test_rmse"][1] == pytest.approx(100 * first["test_rmse"][0], rel=1e-4)
    assert len(list(folder.glob("launches/*/config_0.yaml"))) == 4


def test_sweeps_started_together_get_a_folder_each(monkeypatch, sweep):
    """Hydra's state is global, so the configs are composed in turn and launched together."""
    from uat.cli import launch

    real, launches = launch.launch, []
    monkeypatch.setattr(launch, "launch", lambda *arguments: launches.append(arguments))
    for width in range(1, 5):
        sweep(f"width={width}")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda arguments: real(*arguments), launches))
    widths = sorted(table(folder)["width"].tolist() for folder in Path("outputs").iterdir())
    assert widths == [[1], [2], [3], [4]]


@pytest.mark.slow
def test_two_commands_with_one_out_leave_one_complete_table():
    commands = [start(UAT, "sweep", *TINY, f"width={w}", "out=a") for w in ("1..3", "3..5")]
    for command in commands:
        finish(command)
    assert table("a")["width"].tolist() == [1, 2, 3, 4, 5]


def test_a_slow_writer_does_not_leave_its_older_views(sweep):
    sweep("width=1", "out=a")
    drawn = []

    def draw_while_another_command_ends(results):
        if not drawn:
            sweep("width=2", "out=a")
        drawn.append(results.table["width"].tolist())

    with following(Path("a"), "", [], WandbSettings(mode="disabled")) as follower:
        follower.finish(draw_while_another_command_ends)
    assert drawn == [[1], [1, 2]]


@pytest.mark.slow
def test_the_drawing_process_makes_what_the_command_itself_would(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "60")
    names = ("report.html", "error_vs_neurons.png", "error_vs_neurons.pdf")
    with drawer() as draw:
        for width in ("1..2", "1..3"):  # as when another command has ended meanwhile
            results = stored_sweep("a", width=width, activation=["tanh", "relu"])
            text, drawn = draw(results), [Path("a", name).read_bytes() for name in names]
            assert text == draw_here(results)
            assert drawn == [Path("a", name).read_bytes() for name in names]
        assert "\x1b[" in text

        Path("a/error_vs_neurons.png").unlink()
        Path("a/error_vs_neurons.png").mkdir()
        with pytest.raises(IsADirectoryError):
            draw(results)
        with pytest.raises(UatError, match="draws the figures has stopped"):
            draw(results)


def test_the_drawing_process_ends_quietly_with_its_command():
    with Path("errors").open("w") as log, helper("uat.cli.drawing", log=log) as process:
        process.stdin.close()  # all that it sees of a command's death
        assert process.wait(120) == 0
    assert not Path("errors").read_text()


def test_the_summary_takes_the_terminals_colours(uat, monkeypatch):
    monkeypatch.setattr("commands.write_views", lambda *_: None)
    assert "\x1b[" not in uat("sweep", *TINY, "width=1", "out=a")
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert "\x1b[" in uat("sweep", *TINY, "width=1", "out=a")


def test_a_figure_that_cannot_be_written_is_named_and_the_table_is_kept(uat, monkeypatch):
    def refuse(plot, folder):
        raise PermissionError(plot.name)

    monkeypatch.setattr("uat.views.folder.save", refuse)
    assert "error_vs_neurons" in uat("sweep", *TINY, "width=1,2", "out=a", refused=True)
    assert table("a")["width"].tolist() == [1, 2]


@pytest.mark.slow
def test_ctrl_c_ends_a_running_program_and_prints_how_to_resume():
    arguments = [*TINY, "optimizer.steps=5,1000000000", "width=1", "target.expr=max(x, 0)"]
    process = start(UAT, "sweep", *arguments, "out=it's here")
    wait_until(lambda: batches("it's here"), process)
    process.send_signal(signal.SIGINT)
    output = finish(process, status=130)
    assert table("it's here")["optimizer.steps"].tolist() == [5]
    folder = Path("it's here").absolute()
    assert shlex.split(output.splitlines()[-1]) == [UAT, "sweep", *arguments, f"out={folder}"]


def test_a_ctrl_c_that_lands_in_a_finaliser_is_not_lost():
    code = """
import signal, sys, time
import uat.cli.main as cli
class Garbage:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)
def work(*arguments):
    Garbage()
    for _ in range(600):
        time.sleep(0.1)
cli._dispatch = work
sys.exit(cli.main())
"""
    assert finish(start(sys.executable, "-c", code), status=130) == "Interrupted.\n"


@pytest.mark.slow
def test_a_killed_sweep_resumes_even_with_a_damaged_compilation_cache(sweep):
    cache = {"JAX_COMPILATION_CACHE_DIR": str(Path("cache").absolute())}
    code = after_first_network("os.kill(os.getpid(), signal.SIGKILL)") + (
        f"import sys; from uat.cli.main import main; sys.argv[0] = {UAT!r}; main()"
    )
    killed = start(sys.executable, "-c", code, "sweep", *TINY, "width=1..4", "out=a", **cache)
    finish(killed, status=-signal.SIGKILL)
    kept, entries = batches("a"), list(Path("cache").iterdir())
    assert times_trained("a") == 1
    assert entries
    for entry in entries:
        os.truncate(entry, 50)

    [command] = Path("a").glob("launches/*/command.txt")
    assert "Warning" not in finish(start("bash", command, **cache))
    assert all(entry.stat().st_size > 50 for entry in entries)
    assert kept.items() <= batches("a").items()
    assert times_trained("a") == 4
    sweep("width=1..4", "out=unbroken")
    assert_same_table("a", "unbroken")


def test_a_full_disk_is_named_and_costs_nothing_that_was_saved(sweep, monkeypatch):
    save = StoredJob.save

    def no_space(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as full:

        def fill_the_disk(self, networks, device):
            save(self, networks[:1], device)
            full.setattr(os, "fsync", no_space)
            save(self, networks, device)

        full.setattr(StoredJob, "save", fill_the_disk)
        message = sweep("width=1..4", "out=a", refused=True)
    assert "The disk is full" in message
    assert message.endswith(f"width=1..4 out={Path('a').absolute()}\n")
    assert times_trained("a") == 1
    sweep("width=1..4", "out=a")
    sweep("width=1..4", "out=unbroken")
    assert times_trained("a") == 4
    assert_same_table("a", "unbroken")


@pytest.mark.parametrize("read_seconds", [0.001, 0.1, 5])
def test_following_takes_a_small_share_of_the_time(read_seconds):
    assert read_seconds / next_pause(read_seconds, seconds_so_far=0) < 0.05


@pytest.mark.slow
def test_a_report_overlays_sweeps_and_trains_nothing(sweep, uat):
    sweep("width=1,2", "out=a")
    sweep("width=1,2", "optimizer.lr=0.5", "out=lr=0.5")
    before = batches("a") | batches("lr=0.5")
    uat("report", "a", "lr=0.5", "out=both")
    assert table("both")["optimizer.lr"].tolist() == [0.01, 0.01, 0.5, 0.5]
    assert "lr 0.5" in Path("both/report.html").read_text()
    assert list(Path("both/figures").glob("*.png"))
    assert batches("a") | batches("lr=0.5") == before


def test_a_report_replaces_only_its_own_files(sweep, uat, monkeypatch):
    drawn = []
    monkeypatch.setattr("uat.views.folder.write_views", lambda _, out, **k: drawn.append(out))
    sweep("width=1", "out=a")
    sweep("width=2", "out=b")
    Path("results.csv").write_text("mine")
    for sources, out in [("a b", "a"), ("a", "b"), ("a", ".")]:
        assert "overwrite" in uat("report", *sources.split(), f"out={out}", refused=True)
    for arguments in ("a", "a b out=c", "b out=c", "a b"):
        uat("report", *arguments.split())
    [new] = Path("outputs").iterdir()
    assert drawn == [Path(folder).resolve() for folder in ("a", "c", "c", new)]
    widths = [table(folder)["width"].tolist() for folder in ("a", "b", "c", new)]
    assert widths == [[1], [2], [2], [1, 2]]
    assert Path("results.csv").read_text() == "mine"


def test_publish_passes_on_each_folder_and_the_settings(sweep, uat, monkeypatch):
    monkeypatch.setattr("uat.tracking.log.publish", lambda *given: [repr(given)])
    sweep("width=1", "out=a")
    output = uat("publish", "a", "wandb.project=my project, 2", "wandb.weights=true")
    settings = WandbSettings(project="my project, 2", weights=True)
    assert output == f"{(Path('a').resolve(), settings)!r}\n"


def test_a_studys_keys_take_the_same_syntax(uat):
    changes = ("fit.target=max(x,y), z", "fit.width=1..3,8", "domain=[0,2*pi]", "bins=range(2,4)")
    config = yaml.safe_load(uat("study", "bins", *changes, "--cfg", "job"))
    assert (config["fit"]["target"], config["fit"]["width"]) == ("max(x,y), z", [1, 2, 3, 8])
    assert (config["domain"], config["bins"]) == ([0, "2*pi"], [2, 3])


@pytest.mark.slow
def test_a_study_logs_to_wandb_and_keeps_its_own_report(uat):
    Path("mine.py").write_text(
        """
from dataclasses import dataclass, field
from uat.problems.build import problem_from_python

@dataclass
class Config:
    width: list[int] = field(default_factory=lambda: [3])

def run(lab, config):
    problem = problem_from_python(points=16)
    lab.curve(problem, width=config.width, activation="tanh", optimizer="sgd", steps=5)
    lab.test("It runs.", "It ran.", holds=True)
"""
    )
    output = uat("study", "mine.py", "width=1,2", "out=a", "wandb.mode=offline")
    assert "It runs. [holds]" in output
    assert table("a")["width"].tolist() == [1, 2]
    assert json.loads(Path("a/findings.json").read_text())[0]["claim"] == "It runs."
    assert "It runs." in Path("a/report.html").read_text()
    assert list(Path("a").glob("wandb/offline-run-*/*.wandb"))
    assert "overwrite" in uat("report", "a", "out=a", refused=True)


@pytest.mark.slow
def test_no_figure_or_table_outlives_its_data(uat, monkeypatch):
    monkeypatch.setattr(Plot, "_render", lambda *_, **__: b"")  # only the files' names matter

    def names():
        return {path.name for path in Path("a/figures").iterdir()}

    uat("sweep", *TINY, "target=sine", "width=1", "out=a")
    uat("report", "a")
    assert "sine on [0, 1]" in Path("a/figures/rates.tex").read_text().replace("{", "").replace(
        "}", ""
    )
    mine = {"mine.png", "paper.csv", "paper.tex"}
    for name in mine:
        Path("a/figures", name).write_text("precious")
    Path("a/figures/residuals.pdf").unlink()
    first = names()
    uat("sweep", *TINY, "target=sine", "width=1", "out=a")
    assert names() == first
    uat("sweep", *TINY, "target=runge", "width=1", "out=a")
    assert names() == mine
    uat("report", "a")
    assert {"residuals_sine_on_0_1.png", "rates_runge_on_-1_1.tex", "mine.png"} <= names()
    assert not {"residuals.png", "rates.tex"} & names()
    assert set(pd.read_csv("a/figures/rates_runge_on_-1_1.csv")["problem"]) == {"runge on [-1, 1]"}


@pytest.mark.parametrize("formula", ["0,5*x^2", "x^2,5", "sin(x)+1,25"])
def test_a_decimal_comma_in_a_formula_is_refused(uat, formula):
    assert "decimal comma" in uat("sweep", "target=formula", f"target.expr={formula}", refused=True)
