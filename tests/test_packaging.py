"""The built wheel is the whole product."""

import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from commands import CHECKOUT, TINY, finish, start, table


@pytest.mark.slow
def test_the_wheel_has_every_file_and_runs_outside_the_checkout():
    source, site = Path("source"), Path("site").absolute()
    for folder in ("uat", "conf"):
        shutil.copytree(CHECKOUT / folder, source / folder, ignore=lambda *_: ["__pycache__"])
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(CHECKOUT / name, source)
    expected = {
        path.relative_to(source).as_posix().replace("conf/", "uat/conf/", 1)
        for path in source.glob("*/**/*")
        if path.is_file()
    }
    finish(start(sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", ".", source))
    [wheel] = Path().glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected
        archive.extractall(site)  # all that installing a pure wheel does, but for the launcher
    shutil.rmtree(source)

    code = f"""
import sys
from importlib.metadata import Distribution
[command] = Distribution.at({str(next(site.glob("*.dist-info")))!r}).entry_points
assert command.name == "uat" and command.load()() == 0
ours = [module for name, module in sys.modules.items() if name.partition(".")[0] == "uat"]
assert all(module.__file__.startswith({str(site)!r}) for module in ours)
"""
    sweep = ("sweep", *TINY, "dataset=grid,weather", "width=1", "out=a")
    finish(start(sys.executable, "-c", code, *sweep, PYTHONPATH=str(site)))
    assert table("a")["dataset"].tolist() == ["grid", "weather"]
    assert Path("a/report.html").stat().st_size
