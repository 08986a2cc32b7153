"""Whole processes on equal work, side by side."""

import shutil
import subprocess
import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import uat
from benchmarks.bench import ROOT, Bench, PeerRun, Timed, print_table

WIDTHS = range(1, 100)
_EVERY_TENTH = range(5, 100, 10)  # their mean is that of all the widths
_MAIN = ("sweep", "activation=tanh", "width=range(1,100)")
# The peers log nothing, so neither does this. It still measures, saves and draws its results.
_ADAM = (
    *_MAIN,
    "optimizer=adam",
    "optimizer.steps=2000",
    "dataset.points=512",
    "wandb.mode=disabled",
)
_TURNS = 5
_RELEASE = "1a7a380"
_HEADER = ("Work", "Against", "Its time", "uat, cold", "uat, warm", "Ratio, cold", "Goal")


def _cold_and_warm(bench: Bench, *arguments: str) -> tuple[Timed, Timed]:
    cache = bench.new_folder()
    return bench.uat(*arguments, cache=cache), bench.uat(*arguments, cache=cache)


def _median(runs: Sequence[Any]) -> Any:
    return sorted(runs, key=lambda run: run.seconds if run else 0)[len(runs) // 2]


def _scaled_peer(bench: Bench, name: str, points: int, steps: int) -> PeerRun | None:
    """A slow peer's fits on every tenth width, scaled to all. Its start-up counts once."""
    widths = WIDTHS if bench.full else _EVERY_TENTH
    if (run := bench.peer(name, widths, points, steps)) is None:
        return None
    more = run.fit_seconds * (len(WIDTHS) / len(widths) - 1)
    return run._replace(seconds=run.seconds + more)


def _row(
    bench: Bench, work: str, peer: str, seconds: float, ours: tuple[Timed, Timed], goal: int | None
) -> list[str]:
    ratio = seconds / ours[0].seconds
    verdict = bench.goal(f"{goal}x", ratio >= goal) if goal else ""
    times = (f"{value:.1f} s" for value in (seconds, ours[0].seconds, ours[1].seconds))
    return [work, peer, *times, f"{ratio:.1f}x", verdict]


def adam(bench: Bench) -> None:
    def rows() -> Iterator[list[str]]:
        # Short runs take turns and give their medians, as a shared machine's speed drifts.
        turns = [
            (*_cold_and_warm(bench, *_ADAM), _scaled_peer(bench, "scikit-learn", 512, 2000))
            for _ in range(_TURNS)
        ]
        cold, warm, sklearn = map(_median, zip(*turns, strict=True))
        ours, note = (cold, warm), "" if bench.full else " (scaled)"
        if sklearn:
            yield _row(bench, "Adam", "scikit-learn" + note, sklearn.seconds, ours, 8)
        if run := _scaled_peer(bench, "Keras", 512, 2000):
            yield _row(bench, "Adam", "Keras" + note, run.seconds, ours, 30)
        if run := bench.peer("scikit-learn with joblib", WIDTHS, 512, 2000):
            yield _row(bench, "Adam", "scikit-learn with joblib", run.seconds, ours, None)
        ours = _cold_and_warm(bench, *_ADAM, "seed=0..4")
        if run := bench.peer("padded vmap", [*WIDTHS] * 5, 512, 2000):
            yield _row(bench, "Adam, 5 seeds", "padded vmap", run.seconds, ours, 5)

    print_table(_HEADER, rows())
    options: dict[str, Any] = {"optimizer": "adam", "points": 512, "width": WIDTHS, "report": False}
    uat.sweep(**options, out=bench.new_folder())  # compiles
    start = time.perf_counter()
    uat.sweep(**options, out=bench.new_folder())
    seconds = time.perf_counter() - start
    if run := bench.peer("padded vmap", WIDTHS, 512, 2000):
        ratio = run.fit_seconds / seconds
        print(
            f"Training alone, one seed: padded vmap {run.fit_seconds:.1f} s, uat {seconds:.1f} s"
            f" with measuring and saving: {ratio:.1f}x. {bench.goal('2x', ratio >= 2)}"
        )


def main_job(bench: Bench) -> None:
    ours = _cold_and_warm(bench, *_MAIN)
    seconds, gigabytes, folder, _ = ours[0]
    within = bench.goal("under 180 s and 2 GB", seconds < 180 and gigabytes < 2)
    print(f"The main job: {seconds:.1f} s, {gigabytes:.2f} GB; {within}\n")
    name = "torch-levenberg-marquardt"
    if run := _scaled_peer(bench, name, 1024, 500):
        label = name if bench.full else f"{name} (scaled)"
        print_table(_HEADER, [_row(bench, "The main job", label, run.seconds, ours, 6)])
        errors = uat.load(folder).table.set_index("width")["test_rmse"]
        gains = [rmse / errors[width] for width, rmse in run.rmse.items() if width >= 10]
        lower = bench.goal("lower error at each of its widths from 10", min(gains) > 1)
        print(f"Its error is {min(gains):.1e} to {max(gains):.1e} times ours; {lower}")


def release(bench: Bench) -> None:
    """Against release 0.2.0 from the git history, which needs simpleeval. `--full` adds a study."""
    source, archive = bench.new_folder(), bench.new_folder().with_suffix(".zip")
    subprocess.run(["git", "archive", "-o", archive, _RELEASE], cwd=ROOT, check=True)
    shutil.unpack_archive(archive, source)
    (source / "conf").rename(source / "uat" / "conf")

    def row(least: float, *arguments: str) -> list[str]:
        old, new = (bench.uat(*arguments, source=it).seconds for it in (source, None))
        verdict = bench.goal(f"{least:.2g}x", old >= least * new)
        return [" ".join(arguments), f"{old:.1f} s", f"{new:.1f} s", f"{old / new:.2f}x", verdict]

    jobs = [(1.3, _MAIN), (1 / 1.5, ("sweep", "target=ripple_2d", "depth=2", "width=1..20"))]
    jobs += [(2, ("study", "sixty_neurons"))] * bench.full
    rows = (row(least, *arguments) for least, arguments in jobs)
    print_table(("Command, cold", "0.2.0", "Now", "Speed", "Goal"), rows)


def lm(bench: Bench) -> None:
    """A step's useful work is what a plain LM does: a whole JᵀJ and its Cholesky factor, at the
    true width. Fewer operations are run, as a rejected step leaves its JᵀJ to the next."""

    def row(goal: float, *arguments: str) -> list[str]:
        ours = _cold_and_warm(bench, "sweep", "optimizer=lm", *arguments)
        results = uat.load(ours[0].folder)
        size, points = results.table["parameters"], len(results.curve().problem.train.x)
        work = (results.table["steps"] * (2 * points * size**2 + size**3 / 3)).sum() / 1e9
        peak = _matmul_gigaflops()
        runs = (f"{run.seconds:.1f} s, {work / run.seconds / peak:.0%}" for run in ours)
        verdict = bench.goal(f"{goal:.0%}", work / ours[0].seconds / peak >= goal)
        return [" ".join(arguments), f"{work:,.0f}", f"{peak:.0f}", *runs, verdict]

    header = "Sweep", "Useful GFLOP", "A float64 matmul's GFLOP/s", "Cold", "Warm", "Goal"
    print_table(header, [row(0.35, "width=1..99"), row(0.5, "depth=2", "width=1..24")])


def _matmul_gigaflops(size: int = 3000) -> float:
    a, b = np.random.default_rng(0).normal(size=(2, size, size))

    def seconds() -> float:
        start = time.perf_counter()
        a @ b
        return time.perf_counter() - start

    return 2 * size**3 / min(seconds() for _ in range(5)) / 1e9


def startup(bench: Bench) -> None:
    def row(limit: float, *arguments: str) -> list[str]:
        cache = bench.new_folder()
        first, *later = (bench.uat(*arguments, cache=cache).seconds for _ in range(4))
        again = float(np.median(later))
        verdict = bench.goal(f"{limit} s", again <= limit)
        return [" ".join(arguments), f"{first:.1f} s", f"{again:.1f} s", verdict]

    rows = [row(6, "sweep", "width=1..5"), row(1.5, "sweep", "--help")]
    print_table(("Command", "First run", "Later runs, median of 3", "Goal"), rows)
