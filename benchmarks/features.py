"""Each feature as a whole process: at a usual size by command, and larger from Python."""

import sys
from collections.abc import Iterator

import numpy as np

from benchmarks.bench import COMMAND, Bench, print_table

_WAVE = "target=formula target.expr=exp(-x)*cos(5*x) target.domain=[0,2]"
_SAME_WAVE = "'exp(-x)*cos(5*x)', domain=(0, 2)"
_MODELS = ("residual", "siren", "rbf", "kan")
# The command's words, and the arguments of uat.sweep.
_SWEEPS = {
    "A tolerance and its proof; a tenth of that tolerance in two inputs": (
        f"{_WAVE} tolerance=1e-2",
        "'exp(-x)*cos(2*y)', tolerance=1e-3",
    ),
    "A family of 2; of 20": (
        "target=formula target.expr=exp(k*x) target.params.k=1,2 tolerance=0.1",
        "'exp(k*x/10)', params={'k': range(1, 21)}, tolerance=0.1",
    ),
    "A cross-validated table of 200 rows, four widths; 2,000 rows": (
        "dataset=csv dataset.path={small} dataset.x=[a,b] dataset.y=y width=1..4",
        "'{large}', x=['a', 'b'], y='y', width=range(1, 5)",
    ),
    **{
        f"`model={it}` at four widths; on ten times the points": (
            f"{_WAVE} model={it} width=1..4 dataset.points=200",
            f"{_SAME_WAVE}, model='{it}', width=range(1, 5), points=2000",
        )
        for it in _MODELS
    },
    "`objective=h1`, the same": (
        f"{_WAVE} objective=h1 width=1..4 dataset.points=200",
        f"{_SAME_WAVE}, objective='h1', width=range(1, 5), points=2000",
    ),
    "100 networks by Adam; 1,000": (
        f"{_WAVE} optimizer=adam optimizer.steps=100 width=1..20 seed=0..4",
        f"{_SAME_WAVE}, optimizer='adam', steps=100, width=range(1, 21), seed=range(50)",
    ),
}
# Of the last sweep's folders.
_READERS = {
    "Their report": ("report {out}", "main(['report', '{out}'])"),
    "An export": (
        "export {out} {out}/f.c width=9",
        "uat.load('{out}').network(width=9).export('{out}/f.c')",
    ),
    "`uat.load`": ("", "uat.load('{out}').table"),
}


def each(bench: Bench) -> None:
    paths = {name: bench.scratch / f"{name}.csv" for name in ("small", "large")}
    for path, count in zip(paths.values(), (200, 2000), strict=True):
        a, b, noise = np.random.default_rng(0).uniform(-1, 1, (3, count))
        table = np.c_[a, b, np.sin(3 * a) * b + noise / 10]
        np.savetxt(path, table, delimiter=",", header="a,b,y", comments="")

    def timed(code: str, words: str = "") -> str:
        seconds, gigabytes = bench.run([sys.executable, "-c", code, *words.split()])
        return f"{seconds:.1f} s, {gigabytes:.2f} GB"

    def rows() -> Iterator[list[str]]:
        for name, (words, arguments) in _SWEEPS.items():
            small, large = bench.new_folder(), bench.new_folder()
            command = f"sweep {words.format(**paths)} wandb.mode=disabled out={small}"
            arguments = arguments.replace("{large}", str(paths["large"]))
            yield [
                name,
                timed(COMMAND, command),
                timed(f"import uat; uat.sweep({arguments}, out='{large}')"),
            ]
        for name, (words, code) in _READERS.items():
            code = f"import uat; from uat.cli.main import main; {code}"
            first = (
                timed(COMMAND, words.format(out=small)) if words else timed(code.format(out=small))
            )
            yield [name, first, timed(code.format(out=large))]

    print_table(("Feature", "Usual, by command", "Larger, from Python"), rows())
