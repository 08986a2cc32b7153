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
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from stored_sweeps import function_problem, stored_sweep
from wandb_mock import ENTITY, MockWandb, Run

import uat
from uat.core.grid import Grid
from uat.core.helpers import send
from uat.jobs.job import Job
from uat.jobs.recipe import Recipe
from uat.jobs.trained import Trained
from uat.models.activations import BUILT_IN
from uat.models.datasheet import POOLED, Errors
from uat.models.params import params_of
from uat.problems.problem import Problem, Samples
from uat.results.results import Results
from uat.results.store import StoredJob, prepare
from uat.solvers.settings import Lm
from uat.tracking import log as wandb_log
from uat.tracking.content import curve_log, group_of
from uat.tracking.log import Uploader, attachments, publish
from uat.tracking.process import running_worker
from uat.tracking.settings import Waits, WandbSettings
from uat.views.html.explorer import explorer_data
from uat.views.html.report import render_report

pytestmark = pytest.mark.slow

SWEEP = Path(__file__).parents[1] / "scripts" / "sweep.py"
MEASURED = [name for name in POOLED if name not in ("max_error_at", "why_unproved")]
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
    yield mock
    mock.close()
    assert not client_processes(tmp_path)


def client_processes(home):
    found = psutil.process_iter(["cmdline", "environ"])
    return [
        process
        for process in found
        if (process.info["environ"] or {}).get("HOME") == str(home)
        and re.search(r"uat\.tracking\.worker|wandb-core", " ".join(process.info["cmdline"] or ()))
    ]


def impatient(monkeypatch, **seconds):
    monkeypatch.setattr(wandb_log, "WAITS", Waits(per_byte=0, **seconds))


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
    values = random.uniform(size=len(MEASURED)) * (np.nan if status == "diverged" else 1)
    errors = Errors(**dict(zip(MEASURED, values, strict=True)))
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
    fill_views(folder)
    return uat.load(folder)


def fill_views(folder, study=False):
    Path(folder, "report.html").write_text("<p>The report</p>")
    Path(folder, "error_vs_neurons.png").write_bytes(PNG)
    if study:  # whose views are published as they are
        Path(folder, "findings.json").write_text("[]")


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
    path, text = Results([Path(folder)]).write_table(), {"curve": str, "hidden": str}
    table = pd.read_csv(path, dtype=text)
    best = table.loc[table.groupby(["curve", "width"])["val_rmse"].idxmin()]
    runs = current(server).values()
    assert sorted(run.config["curve"] for run in runs) == sorted(set(table["curve"]))
    assert {run.about["groupName"] for run in runs} == {group_of(Path(folder))}
    columns = ["width", "neurons", "parameters", "budget", "seed", "steps", *MEASURED]
    for run in runs:
        expected = best[best["curve"] == run.config["curve"]]
        logged = pd.DataFrame([row for row in run.history if "width" in row])
        np.testing.assert_array_equal(logged.reindex(columns=columns), expected[columns])
        assert logged["hidden"].tolist() == expected["hidden"].tolist()
        assert run.config["activation"] == expected["activation"].iloc[0]
        assert run.config["target"] == expected["target"].iloc[0]
        assert run.complete
    (carrier,) = [run for run in runs if "sweep/results" in run.summary]
    sent = sent_table(carrier, "sweep/results")
    assert list(sent) == list(table)
    np.testing.assert_array_equal(sent[columns].astype(float), table[columns])
    return carrier


def sent_table(run, key):
    sent = json.loads(run.files[run.summary[key]["path"]])
    return pd.DataFrame(sent["data"], columns=sent["columns"])


def panels(server):
    (view,) = server.views.values()
    sections = json.loads(view["spec"])["section"]["panelBankConfig"]["sections"]
    return [panel["config"] for section in sections for panel in section["panels"]]


def writes(bodies):
    """The runs that these calls change."""
    pattern = rb'(?:UpsertBucket.*"(?:name|id)":\s*"|^/files/\w+/\w+/|^/file/)(\w+-\d+)'
    return {found[1].decode() for body in bodies if (found := re.search(pattern, body, re.S))}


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


def test_a_family_of_budgets_and_models_is_published_with_its_answers(server):
    name = '=1+1 <b>"${x}'  # which a spreadsheet, a page or a template would act on
    for k, model in [(1, "mlp"), (2, "mlp"), (3, "mlp"), (1, "siren")]:
        problem = function_problem(name=name)
        problem = replace(problem, settings=problem.settings | {"target.params.k": k})
        results = stored_sweep(
            "a",
            problem,
            parameters=[13, 14, 40],
            depth=2,
            model=model,
            tolerance=0.1,
            objective="max",
            errors=lambda key, k=k: (1.7 * k / key.budget,) * 2 if key.budget > 14 else (1, 1),
        )
    fill_views("a", study=True)
    publish(Path("a"), WandbSettings())

    labels = {curve.id: curve.label for curve in results.curves}
    for run in server.runs.values():
        logged = [(r["budget"], r["parameters"], r["hidden"]) for r in run.history if "seed" in r]
        assert logged == [(13, 13, "2-2"), (14, 13, "2-2"), (40, 33, "4-4")]
        assert (
            run.about["displayName"] == labels[run.config["curve"]] and run.config["target"] == name
        )
        axes = x_axes(run)
        assert axes["test_rmse"] == "parameters" and "training/val_rmse_parameters_40" in axes
    assert sorted(run.config["model"] for run in server.runs.values()) == [*["mlp"] * 3, "siren"]

    (carrier,) = [run for run in server.runs.values() if "sweep/answers" in run.summary]
    assert set(sent_table(carrier, "sweep/results")["target"]) == {name}
    answers = sent_table(carrier, "sweep/answers")
    assert list(answers) == list(pd.read_csv(results.write_table().with_name("answers.csv")))
    answers = answers[answers["model"] == "mlp"].sort_values("target.params.k")
    assert answers["verdict"].tolist() == ["checked", "checked", "not_reached"]

    (chart,) = [panel for panel in panels(server) if "fieldSettings" in panel]
    (key,) = re.findall(r"sweep/\w+", json.dumps(chart["userQuery"]))
    x, line, y = (chart["fieldSettings"][it] for it in ("step", "lineKey", "lineVal"))
    drawn = sent_table(carrier, key).fillna({y: 0}).set_index(line)
    assert drawn.loc["tanh, mlp, tolerance=0.1", [x, y]].to_numpy().tolist() == [
        [1, 33],
        [2, 33],
        [3, 0],
    ]
    assert chart["stringSettings"]["xname"] == "k"


def test_a_curve_stops_at_its_first_gap_and_later_only_grows():
    stored, grid = ask("a", "1..9", seed=[0, 1])
    keys, rows, held = list(grid), [], set()
    for index in np.random.default_rng(0).permutation(len(keys)):
        stored.save([network(keys[index])], "cpu")
        held.add(keys[index])
        results = uat.load("a")
        log = curve_log(results, results.curves[0], None)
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
    results = uat.load("a")
    log = curve_log(results, results.curves[0], None)

    failed, point, *training = log.rows
    shape = {"width": 1, "neurons": 1, "parameters": 4, "hidden": "1", "budget": 1}
    assert failed == shape | {"seeds": 4, "diverged": 4}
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


def test_curves_appear_while_the_sweep_runs_and_a_second_command_takes_its_turn(
    server, monkeypatch
):
    monkeypatch.setenv("WANDB_X_FILE_STREAM_TRANSMIT_INTERVAL", "1")  # in place of 15 s
    impatient(monkeypatch, lock=0)
    stored, grid = ask("a", "1..4", ["tanh", "relu"])
    stored.save([network(key) for key in grid if key.budget != 3], "cpu")
    early = uat.load("a")
    with (
        Uploader(Path("a"), WandbSettings()) as first,
        Uploader(Path("a"), WandbSettings()) as slow,
    ):
        first.update()
        wait_for(lambda: [len(points(run.history)) for run in [*server.runs.values()]] == [2, 2])
        assert "another command" in upload(early)[0]
        first.finish(fill("a", "1..4", ["tanh", "relu"]))
        assert_shows(server, "a")
        fill("a", "1..6", ["tanh", "relu"])
        slow.finish(early)
    assert_shows(server, "a")
    assert len(server.runs) == 2  # wider networks continue a run
    assert all(run.lines_received == len(run.lines) for run in server.runs.values())


def test_changed_points_replace_a_run_so_copies_that_grew_apart_never_mix(server, monkeypatch):
    key = os.environ["WANDB_API_KEY"]
    monkeypatch.delenv("WANDB_API_KEY")  # logged in as `wandb login` leaves it
    Path(".netrc").write_text(f"machine 127.0.0.1:{server.server_port} login user password {key}")
    fill("a", "2..3", ["tanh", "relu", "gelu"])
    shutil.copytree("a", "b")
    upload(fill("a", 9, "gelu"))
    first = set(server.runs)

    fill("b", 1, "tanh")
    fill("b", "2..5", "relu", seed="0..2")
    upload(fill("b", [5, 6], "gelu"))
    assert_shows(server, "b")
    assert {server.runs[name].about["groupName"] for name in first} == {"superseded"}
    assert all(run.lines_received == len(run.lines) for run in server.runs.values())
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
    Path("wandb").mkdir(exist_ok=True)
    Path("wandb/settings").write_text("[default]\nmode = offline\n")  # as `wandb offline` leaves it
    before = len(server.received)
    lines = upload(fill("it's here", "1..3", "relu", seed=1))
    assert lines[0] == "W&B: saved offline." and len(server.received) == before
    Path("wandb/settings").unlink()
    sync(lines)
    assert_shows(server, "it's here")
    assert len(server.runs) == 3


@pytest.mark.parametrize("by", ["setting", "environment"])
def test_disabled_does_nothing(server, monkeypatch, by):
    if by == "environment":
        monkeypatch.setenv("WANDB_MODE", "disabled")
    assert upload(fill("a", 1), mode="disabled" if by == "setting" else "auto") == []
    assert not server.received
    assert not Path("a/wandb").exists()


def test_a_server_that_never_answers_is_asked_once_however_many_curves(server, monkeypatch):
    impatient(monkeypatch, dead=0.5)
    server.silent = True
    results = fill("a", 1, list(BUILT_IN))
    lines = upload(results)
    assert "upload failed" in lines[0]
    assert len(server.received) <= 4
    assert len(list(Path("a/wandb").glob("*run-*"))) == len(BUILT_IN)
    assert len(list(Path("a/wandb").glob("offline-run-*/*.wandb"))) == len(BUILT_IN)
    assert lines[1].endswith("wandb sync a/wandb")


@pytest.mark.parametrize("part", ["file_stream", "/file/"])
def test_an_upload_that_is_partly_refused_is_not_called_a_success(server, monkeypatch, part):
    impatient(monkeypatch, lag=0)
    server.refused[part] = 403
    fill("a", 1)
    fill_views("a", study=True)
    with pytest.raises(uat.UatError, match="refused part of the upload"):
        publish(Path("a"), WandbSettings())


def test_an_earlier_upload_of_a_run_does_not_confirm_a_refused_one(server, monkeypatch):
    impatient(monkeypatch, lag=0)
    results = fill("a", 1)
    fill_views("a", study=True)
    log = curve_log(results, results.curves[0], None)
    about = {"project": "uat", "groupName": log.about["group"]}
    server.runs[f"{log.key}-1"] = Run(about, summary={"uat_complete": "earlier"}, complete=True)
    server.refused["file_stream"] = 403
    with pytest.raises(uat.UatError, match="refused part of the upload"):
        publish(Path("a"), WandbSettings())


def test_a_server_that_dies_midway_costs_nothing(server, monkeypatch):
    stored, grid = ask("a", "1..3")
    stored.save([network(next(iter(grid)))], "cpu")
    impatient(monkeypatch, last_call=0.5)
    with Uploader(Path("a"), WandbSettings(project="mine")) as uploader:
        uploader.update()
        wait_for(lambda: server.runs)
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
        uploader.update()
        wait_for(lambda: server.received)
        assert len(client_processes(tmp_path)) == 2
        raise KeyboardInterrupt
    wait_for(lambda: not client_processes(tmp_path))

    ending = attachments(results, weights=False, views_are_fresh=False), True
    for message in (None, ending):
        server.received.clear()
        with running_worker(results.folder, WandbSettings(), Waits(dead=3600)) as worker:
            send(worker.stdin, message)
            wait_for(lambda: server.received)
            worker.stdin.close()  # all that it sees of a command's death
            wait_for(lambda: not client_processes(tmp_path))


def test_a_folder_that_cannot_be_written_raises_nothing():
    results = fill("a", 1)
    Path("a/wandb").touch()
    (line,) = upload(results)
    assert line.endswith("publish a")


def test_a_second_attempt_sends_the_table_whole_beyond_ten_thousand_rows(server, monkeypatch):
    impatient(monkeypatch, retry=0)
    server.refused["graphql"] = 401
    with Uploader(fill("a", 1).folder, WandbSettings()) as uploader:
        uploader.update()
        wait_for(lambda: server.received and not client_processes(Path.home()))
        results = fill("a", 1, seed="1..10000")
        server.refused.clear()
        uploader.finish(results)
    assert_shows(server, "a")
    ((table,),) = [files.values() for files in server.artifacts.values()]
    assert len(json.loads(table)["data"]) == 10_001


def test_publish_waits_out_a_rate_limit_and_then_sends_only_what_is_missing(server, monkeypatch):
    impatient(monkeypatch, dead=1.6)  # shorter than the client's pause after a 429
    fill("a", "1..3", ["tanh", "relu", "gelu"])
    fill_views("a", study=True)
    shutil.copytree("a", "copy")
    settings = WandbSettings(entity=ENTITY, project="mine")
    server.limit(calls=30, seconds=2)
    lines = publish(Path("a"), settings)
    assert server.throttled
    server.limit(calls=1000, seconds=2)

    before = len(server.received)
    assert publish(Path("copy"), settings) == lines
    assert not writes(server.received[before:])

    ids = {run.config["activation"]: name for name, run in server.runs.items()}
    server.deleted.add(ids["relu"])
    del server.runs[ids["relu"]]
    del server.runs[ids["tanh"]].files[server.runs[ids["tanh"]].summary["sweep/report"]["path"]]
    stale = Path(f"a/wandb/offline-run-20260101_000000-{ids['gelu']}")
    stale.mkdir()
    before = len(server.received)
    assert publish(Path("a"), settings) == lines
    assert not stale.exists()  # or `wandb sync` would send it
    assert writes(server.received[before:]) == set(server.runs) - {ids["gelu"]}
    assert_shows(server, "a")
    assert all(run.lines_received == len(run.lines) for run in server.runs.values())

    assert sum(b"UpsertView2" in body for body in server.received) == 1
    (view,) = server.views.values()
    assert lines == [f"W&B dashboard: {server.url}/{ENTITY}/mine?nw={view['name'][3:-2]}"]
    section = json.loads(view["spec"])["section"]
    assert group_of(Path("a")) in json.dumps(section["runSets"][0]["filters"])
    plots = [panel for panel in panels(server) if "xAxis" in panel]
    assert {plot["xAxis"] for plot in plots} == {"neurons", "parameters", "training/step"}
    rows = next(iter(server.runs.values())).history
    for plot in plots:
        assert plot["yLogScale"]
        assert plot.get("xLogScale") or plot["xAxis"] == "training/step"
        metric = plot.get("metricRegex") or f"^{plot['metrics'][0]}$"
        assert any(re.search(metric, key) for row in rows if plot["xAxis"] in row for key in row)


def test_a_server_that_answers_but_takes_no_upload_is_given_up(server, monkeypatch):
    impatient(monkeypatch, dead=1, busy=2)
    server.stalled = "file_stream"
    fill("a", 1)
    fill_views("a", study=True)
    with pytest.raises(uat.UatError, match="no answer in time"):
        publish(Path("a"), WandbSettings())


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
    assert b"wandb-events" not in received and "e" not in carrier.config["_wandb"]  # the machine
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
