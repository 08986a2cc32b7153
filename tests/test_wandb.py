"""The real W&B client against a mock server on loopback."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from stored_sweeps import stored_sweep
from wandb_mock import ENTITY, MockWandb

import uat
from uat.core.grid import Grid
from uat.jobs.job import Job, Trained, fingerprint
from uat.jobs.recipe import Recipe
from uat.models.activations import BUILT_IN
from uat.models.errors import Errors
from uat.models.params import params_of
from uat.problems.problem import Problem, Samples
from uat.results.results import Results
from uat.results.store import StoredJob, prepare
from uat.solvers.settings import Lm
from uat.tracking import connection as wandb_connection
from uat.tracking import log as wandb_log
from uat.tracking.content import CurveLogs, group_of
from uat.tracking.log import Uploader, publish
from uat.tracking.settings import WandbSettings
from uat.views.html.explorer import explorer_data
from uat.views.html.report import render_report

SWEEP = Path(__file__).parents[1] / "scripts" / "sweep.py"
PNG = bytes.fromhex(
    "89504e470d0a1a0a0000000d49484452000000010000000108000000003a7e9b55"
    "0000000a49444154789c636000000002000148afa4710000000049454e44ae426082"
)


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """Logged in to the mock, with no settings or key of the real user's in reach."""
    mock = MockWandb()
    for name in [name for name in os.environ if name.startswith("WANDB_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("NETRC", str(tmp_path / ".netrc"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setenv("WANDB_BASE_URL", mock.url)
    monkeypatch.setenv("WANDB_API_KEY", "k" * 40)
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.setattr(wandb_log, "LIVE_PAUSE", 0.02)
    yield mock
    mock.close()
    assert not client_processes(tmp_path)


def client_processes(home):
    found = psutil.process_iter(["cmdline", "environ"])
    return [
        process
        for process in found
        if (process.info["environ"] or {}).get("HOME") == str(home)
        and any(
            word.endswith(("uat.tracking.worker", "wandb-core")) for word in process.info["cmdline"]
        )
    ]


def impatient(monkeypatch, seconds):
    monkeypatch.setattr(wandb_connection, "PATIENCE", seconds)
    monkeypatch.setattr(wandb_connection, "_SLOWEST_UPLOAD", 1e12)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def line_problem():
    samples = Samples(*[np.linspace(0, 1, 9)[:, None]] * 2)
    settings = {"target": "line", "dataset": "grid"}
    return Problem(samples, samples, samples, ("x",), ("y",), settings, ((0.0, 1.0),))


def network(key, status="converged"):
    """Made up, with errors that differ between networks, and between validation and test."""
    random = np.random.default_rng([key.budget, key.seed, len(key.activation)])
    shapes = [(1, key.budget), (key.budget, 1)]
    layers = [(random.normal(size=shape), random.normal(size=shape[1])) for shape in shapes]
    errors = Errors(*random.uniform(size=5) * (np.nan if status == "diverged" else 1))
    history = np.array([[0, 9, 9], [7, errors.train_rmse, errors.val_rmse]])
    return Trained(key, params_of(layers), (key.budget,), status, 7, "lm", errors, history)


def ask(folder, width, activation="tanh", seed=0, problem=None):
    grid = Grid.parse(width, activation, seed)
    job = Job(problem or line_problem(), Recipe(Lm()))
    return StoredJob.create(prepare(folder), job, grid), grid


def fill(folder, *axes, **options):
    """A finished sweep, with stand-ins for its views."""
    stored, grid = ask(folder, *axes, **options)
    stored.save([network(key) for key in grid], "cpu")
    Path(folder, "report.html").write_text("<p>The report</p>")
    Path(folder, "error_vs_neurons.png").write_bytes(PNG)
    return uat.load(folder)


def upload(results, **settings):
    return Uploader(results.folder, WandbSettings(**settings)).finish(results)


def sync(lines):
    """Run the printed command."""
    command = shlex.split(lines[1].partition("To upload: ")[2])
    subprocess.run(command, check=True, capture_output=True, timeout=60)


def points(rows):
    return [(row["width"], row.get("test_rmse")) for row in rows if "width" in row]


def current(server):
    return {name: run for name, run in server.runs.items() if not run.about.get("tags")}


def assert_shows(server, folder):
    """One run for each curve of results.csv, with its best seed at each width, in rising order."""
    table = pd.read_csv(Results([Path(folder)]).write_table(), dtype={"curve": str})
    best = table.loc[table.groupby(["curve", "width"])["val_rmse"].idxmin()]
    runs = current(server).values()
    assert sorted(run.config["curve"] for run in runs) == sorted(set(table["curve"]))
    assert {run.about["groupName"] for run in runs} == {group_of(Path(folder))}
    columns = ["width", "neurons", "parameters", "seed", "train_rmse", "test_rmse", "max_error"]
    for run in runs:
        expected = best[best["curve"] == run.config["curve"]]
        logged = [[row[name] for name in columns] for row in run.history if "width" in row]
        assert logged == expected[columns].to_numpy().tolist()
        assert run.config["activation"] == expected["activation"].iloc[0]
        assert run.config["target"] == expected["target"].iloc[0]
        assert run.complete
    (carrier,) = [run for run in runs if "sweep/results" in run.summary]
    sent = json.loads(carrier.files[carrier.summary["sweep/results"]["path"]])
    sent = pd.DataFrame(sent["data"], columns=sent["columns"])
    assert list(sent) == list(table)
    assert sent[columns].to_numpy().tolist() == table[columns].to_numpy().tolist()
    return carrier


def x_axes(run):
    metrics = run.config["_wandb"]["m"]  # by protobuf field: 1 is the name, 5 the x axis's place
    return {metric["1"]: metrics[metric["5"] - 1]["1"] for metric in metrics if "5" in metric}


def test_a_command_with_several_jobs_logs_every_curve_on_a_width_axis(server):
    arguments = "target=runge,parabola activation=tanh,relu width=8,2,4 out=a"
    quick = "optimizer=sgd optimizer.steps=5 dataset.points=32"
    command = [sys.executable, SWEEP, *arguments.split(), *quick.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)

    carrier = assert_shows(server, "a")
    assert len(server.runs) == 4
    assert not any(name.startswith("weights") for name in server.artifacts)
    assert carrier.files[carrier.summary["sweep/report"]["path"]].decode() == Path(
        "a/report.html"
    ).read_text("utf-8")
    figure = carrier.files[carrier.summary["sweep/error_vs_neurons"]["path"]]
    assert figure == Path("a/error_vs_neurons.png").read_bytes()
    for run in server.runs.values():
        axes = x_axes(run)
        assert axes["test_rmse"] == axes["max_error"] == "width"
        assert axes["by_neurons/test_rmse"] == "neurons"
        assert axes["by_parameters/max_error"] == "parameters"
        assert axes["training/train_rmse_width_8"] == "training/step"
    assert f"{server.url}/{ENTITY}/uat/groups/{group_of(Path('a'))}" in done.stdout
    assert "wandb:" not in done.stdout + done.stderr


def test_a_budget_is_logged_against_what_it_counts(server):
    results = stored_sweep("a", parameters=[13, 14, 40], depth=2)
    upload(results)
    [run] = server.runs.values()
    logged = [(row["parameters"], row["test_rmse"]) for row in run.history if "width" in row]
    assert logged == list(zip([13, 13, 33], results.table["test_rmse"], strict=True))
    axes = x_axes(run)
    assert axes["test_rmse"] == "parameters" and "training/val_rmse_parameters_40" in axes


def test_a_curve_stops_at_its_first_gap_and_later_only_grows():
    stored, grid = ask("a", "1..9", seed=[0, 1])
    keys, logs, rows, held = list(grid), CurveLogs(), [], set()
    for index in np.random.default_rng(0).permutation(len(keys)):
        stored.save([network(keys[index])], "cpu")
        held.add(keys[index])
        for log in logs.changed(uat.load("a"), final=False):
            assert log.rows[: len(rows)] == rows
            rows = log.rows
        gap = min((key.budget for key in set(keys) - held), default=10)
        assert [width for width, _ in points(rows)] == list(range(1, gap))


def test_points_hold_the_best_seed_the_median_and_the_failures():
    stored, grid = ask("a", "1..2", seed="0..3")
    networks = [
        network(k, "diverged" if k.budget == 1 or k.seed == 0 else "converged") for k in grid
    ]
    stored.save(networks, "cpu")
    (log,) = CurveLogs().changed(uat.load("a"), final=True)

    failed, point, *training = log.rows
    assert failed == {"width": 1, "neurons": 1, "parameters": 4, "seeds": 4, "diverged": 4}
    alive = [net.errors for net in networks[5:]]
    best = min(alive, key=lambda errors: errors.val_rmse)
    assert best != min(alive, key=lambda errors: errors.test_rmse)
    assert point["test_rmse"] == point["by_parameters/test_rmse"] == best.test_rmse
    assert point["median/max_error"] == np.median([errors.max_error for errors in alive])
    assert point["diverged"] == 1
    assert [(row["training/step"], row["training/val_rmse_width_2"]) for row in training] == [
        (0, 9),
        (7, best.val_rmse),
    ]


def test_curves_appear_while_the_sweep_runs(server, monkeypatch):
    monkeypatch.setenv("WANDB_X_FILE_STREAM_TRANSMIT_INTERVAL", "1")
    stored, grid = ask("a", "1..4", ["tanh", "relu"])
    stored.save([network(key) for key in grid if key.budget != 3], "cpu")
    with Uploader(Path("a"), WandbSettings()) as uploader:
        uploader.update(uat.load("a"))
        wait_for(lambda: [len(points(run.history)) for run in [*server.runs.values()]] == [2, 2])
        uploader.finish(fill("a", "1..4", ["tanh", "relu"]))
    assert_shows(server, "a")
    assert len(server.runs) == 2


def test_wider_networks_continue_a_run_and_changed_points_replace_it(server):
    upload(fill("a", "2..3", ["tanh", "relu"]))
    first = set(server.runs)
    upload(fill("a", "2..5", ["tanh", "relu"]))
    assert_shows(server, "a")
    assert set(server.runs) == first

    fill("a", 1, "tanh")
    upload(fill("a", "2..5", "relu", seed="0..2"))
    assert_shows(server, "a")
    assert {server.runs[name].about["groupName"] for name in first} == {"superseded"}
    assert all(run.lines_received == len(run.lines) for run in server.runs.values())


def test_copies_that_grew_apart_are_never_mixed(server, monkeypatch):
    key = os.environ["WANDB_API_KEY"]
    monkeypatch.delenv("WANDB_API_KEY")  # logged in as `wandb login` leaves it
    Path(".netrc").write_text(f"machine 127.0.0.1:{server.server_port} login user password {key}")
    upload(fill("a", "1..2"))
    shutil.copytree("a", "b")
    upload(fill("a", 9))
    upload(fill("b", [5, 6]))
    assert_shows(server, "b")
    assert not any(path.is_symlink() for path in Path("b").rglob("*"))


def test_a_group_follows_its_folder():
    for name in "ab":
        fill(name, 1)
    shutil.copytree("a", "copy")
    fill("copy", 2, "relu")
    assert group_of(Path("a")) == group_of(Path("copy")) != group_of(Path("b"))


def test_without_a_key_runs_are_saved_and_sync_after_a_move(server, monkeypatch, capfd):
    with monkeypatch.context() as patch:
        patch.delenv("WANDB_API_KEY")
        upload(fill("it's here", "2..3"))
        lines = upload(fill("it's here", "1..3", ["tanh", "relu"]), mode="online")
    assert not server.received
    assert capfd.readouterr() == ("", "")
    assert "not logged in" in lines[0]
    assert shlex.split(lines[2])[-2:] == ["publish", "it's here"]
    assert list(Path().iterdir()) == [Path("it's here")]  # which is the home folder too

    Path("elsewhere").mkdir()
    shutil.move("it's here", "elsewhere")
    monkeypatch.chdir("elsewhere")
    sync(lines)
    carrier = assert_shows(server, "it's here")
    assert len(server.runs) == 2
    assert "artifact_path" not in carrier.summary["sweep/results"]  # it would point nowhere

    fill("it's here", 4, "tanh")
    sync(upload(fill("it's here", "1..3", "relu", seed=1), mode="offline"))
    assert_shows(server, "it's here")
    assert len(server.runs) == 3


def test_auto_obeys_wandb_offline(server):
    Path("wandb").mkdir()
    Path("wandb/settings").write_text("[default]\nmode = offline\n")  # as that command leaves it
    assert upload(fill("a", 1))[0] == "W&B: saved offline."
    assert not server.received


@pytest.mark.parametrize("by", ["setting", "environment"])
def test_disabled_does_nothing(server, monkeypatch, by):
    if by == "environment":
        monkeypatch.setenv("WANDB_MODE", "disabled")
    assert upload(fill("a", 1), mode="disabled" if by == "setting" else "auto") == []
    assert not server.received
    assert not Path("a/wandb").exists()


def test_a_server_that_never_answers_is_asked_once_however_many_curves(server, monkeypatch):
    impatient(monkeypatch, 1)
    server.silent = True
    results = fill("a", "1..2", list(BUILT_IN))
    lines = upload(results)
    assert "upload failed" in lines[0]
    assert sum(b"RunResumeStatus" in body for body in server.received) <= 16
    assert len(list(Path("a/wandb").glob("*run-*"))) == len(BUILT_IN)
    assert len(list(Path("a/wandb").glob("offline-run-*/*.wandb"))) == len(BUILT_IN)
    assert lines[1].endswith("wandb sync a/wandb")


@pytest.mark.parametrize("part", ["file_stream", "/file/"])
def test_an_upload_that_is_partly_refused_is_not_called_a_success(server, part):
    server.refused[part] = 403
    assert "refused part of the upload" in upload(fill("a", 1))[0]


def test_a_server_that_dies_midway_costs_nothing(server, monkeypatch):
    stored, grid = ask("a", "1..3")
    stored.save([network(next(iter(grid)))], "cpu")
    with Uploader(Path("a"), WandbSettings(project="mine")) as uploader:
        uploader.update(uat.load("a"))
        wait_for(lambda: Path("a/wandb/curves").exists())
        impatient(monkeypatch, 1)
        server.silent = True
        lines = uploader.finish(fill("a", "1..3"))
    assert "upload failed" in lines[0]
    assert lines[2].endswith("publish a wandb.project=mine")

    server.silent = False
    sync(lines)
    assert_shows(server, "a")
    assert len(server.runs) == 1


def test_an_interrupted_or_killed_command_leaves_no_process(server, tmp_path):
    server.silent = True
    results = fill("a", 1)
    with pytest.raises(KeyboardInterrupt), Uploader(Path("a"), WandbSettings()) as uploader:
        uploader.update(results)
        wait_for(lambda: server.received)
        assert len(client_processes(tmp_path)) == 2
        raise KeyboardInterrupt
    wait_for(lambda: not client_processes(tmp_path))

    script = (
        "import os, pathlib; from uat.tracking.messages import Session;"
        "from uat.tracking.process import Worker; a = pathlib.Path('a').absolute();"
        "print(Worker(a).ask(Session(a, 'auto', 'uat', None, 9), 60), flush=True); os._exit(0)"
    )
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment) == b"online\n"
    wait_for(lambda: not client_processes(tmp_path))


def test_two_commands_with_one_folder_take_turns(server, monkeypatch):
    monkeypatch.setattr(wandb_log, "LOCK_WAIT", 0)
    early = fill("a", "1..2")
    with Uploader(early.folder, WandbSettings()) as first:
        wait_for(Path("a/wandb/client.log").exists)
        with Uploader(early.folder, WandbSettings()) as slow:
            assert "another command" in upload(early)[0]
            first.finish(fill("a", "1..4"))
            slow.finish(early)
    assert_shows(server, "a")
    assert len(server.runs) == 1


def test_a_folder_that_cannot_be_written_raises_nothing():
    results = fill("a", 1)
    Path("a/wandb").touch()
    (line,) = upload(results)
    assert line.endswith("publish a")


def test_the_table_is_whole_beyond_ten_thousand_rows(server):
    upload(fill("a", 1, seed="0..10000"))
    assert_shows(server, "a")
    ((table,),) = [files.values() for files in server.artifacts.values()]
    assert len(json.loads(table)["data"]) == 10_001


def test_publish_saves_one_dashboard_with_log_axes_and_repeats_nothing(server):
    results = fill("a", "1..3", ["tanh", "relu"])
    Path("a/findings.json").write_text("[]")
    upload(results, mode="offline")
    shutil.copytree("a", "copy")
    settings = WandbSettings(entity=ENTITY, project="mine")
    lines = publish(Path("a"), settings)
    assert publish(Path("copy"), settings) == lines

    assert_shows(server, "a")
    assert all(run.lines_received == len(run.lines) for run in server.runs.values())
    assert not list(Path("a/wandb").glob("offline-*"))  # so `wandb sync` finds nothing stale
    assert sum(b"UpsertView2" in body for body in server.received) == 1
    (view,) = server.views.values()
    assert lines == [f"W&B dashboard: {server.url}/{ENTITY}/mine?nw={view['name'][3:-2]}"]
    section = json.loads(view["spec"])["section"]
    assert group_of(Path("a")) in json.dumps(section["runSets"][0]["filters"])
    panels = [p for part in section["panelBankConfig"]["sections"] for p in part["panels"]]
    plots = [panel["config"] for panel in panels if "xAxis" in panel["config"]]
    assert {plot["xAxis"] for plot in plots} == {"neurons", "parameters", "training/step"}
    rows = next(iter(server.runs.values())).history
    for plot in plots:
        assert plot["yLogScale"]
        assert plot.get("xLogScale") or plot["xAxis"] == "training/step"
        metric = plot.get("metricRegex") or f"^{plot['metrics'][0]}$"
        assert any(re.search(metric, key) for row in rows if plot["xAxis"] in row for key in row)


def test_a_run_that_was_deleted_in_wandb_is_made_anew(server, monkeypatch):
    monkeypatch.setattr(wandb_connection, "INIT_TIMEOUT", 2)
    results = fill("a", "1..2")
    server.deleted = {fingerprint([group_of(results.folder), results.curves[0].id]) + "-0"}
    upload(results)
    assert any(name.encode() in body for name in server.deleted for body in server.received)
    assert_shows(server, "a")


def test_publish_refuses_with_a_remedy(server, monkeypatch):
    ask("empty", 1)
    fill("a", 1)
    with pytest.raises(uat.UatError, match="no finished network"):
        publish(Path("empty"), WandbSettings())
    with pytest.raises(uat.UatError, match=r"wandb\.mode=offline cannot publish"):
        publish(Path("a"), WandbSettings(mode="offline"))
    Path("a/findings.json").write_text("[]")
    server.refused["graphql"] = 401
    with pytest.raises(uat.UatError, match="upload to W&B failed"):
        publish(Path("a"), WandbSettings())
    monkeypatch.delenv("WANDB_API_KEY")
    with pytest.raises(uat.UatError, match="wandb login"):
        publish(Path("a"), WandbSettings())


@pytest.mark.parametrize(
    "bad", [{"mode": "ofline"}, {"project": "a/b"}, {"entity": ""}, {"weights": "maybe"}]
)
def test_bad_settings_are_refused_by_name(bad):
    ((key, value),) = bad.items()
    with pytest.raises(uat.UatError, match=f"wandb.{key}={value}"):
        WandbSettings(**bad)


def test_weights_leave_on_request_but_a_tables_rows_and_the_users_code_never(server, monkeypatch):
    x, y = np.random.default_rng(0).uniform(1000, 2000, (2, 30, 1))
    splits = [Samples(x[start::3], y[start::3]) for start in range(3)]
    table = Problem(*splits, ("age",), ("pay",), {"target": "pay", "dataset": "csv"})
    results = fill("a", "1..2", problem=table)
    local = render_report(results)
    Path("a/report.html").write_text(local + "SECRET")
    Path("a/figures").mkdir()
    for name in ("error_vs_neurons", "figures/scatter"):  # a study may draw anything
        Path(f"a/{name}.png").write_bytes(PNG + b"SECRET")
    finding = {"claim": "Pay rises.", "measured": "It does.", "verdict": "holds"}
    Path("a/findings.json").write_text(json.dumps([finding]))
    Path("SECRET.py").write_text("SECRET = 1")
    Path("config-defaults.yaml").write_text("token: {value: SECRET}")
    subprocess.run("git init -q; git remote add origin SECRET; git add SECRET.py", shell=True)
    wishes = {"SAVE_CODE": "true", "CODE_DIR": ".", "PROGRAM": "SECRET.py", "CONSOLE": "redirect"}
    for name, value in wishes.items():
        monkeypatch.setenv(f"WANDB_{name}", value)

    upload(results, weights=True)
    carrier = assert_shows(server, "a")
    folders = {name.rpartition("/sweep/")[0] or name for name in carrier.files}
    media = {"media/html", "media/images", "media/table"}
    assert folders == {"config.yaml", "wandb-summary.json", *media}

    received = b"\n".join(server.received)
    assert b"Pay rises." in received
    for secret in ("SECRET", socket.gethostname() + '"'):
        assert secret.encode() not in received
    for value in np.concatenate([x, y]).ravel():
        assert repr(float(value))[:8].encode() not in received
        assert value.tobytes() not in received
    packed = [array[-1] for array in explorer_data(results)[0]["arrays"] if len(array[-1]) > 20]
    assert packed and all(text in local and text.encode() not in received for text in packed)

    for name, content in server.artifacts[f"weights-{group_of(results.folder)}"].items():
        Path("download", name).parent.mkdir(parents=True, exist_ok=True)
        Path("download", name).write_bytes(content)
    assert np.array_equal(uat.load("download").network(width=2)(x), results.network(width=2)(x))
