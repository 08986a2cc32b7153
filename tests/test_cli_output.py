"""Output that goes to a file or a pipe."""

import os
import subprocess

import pytest
from commands import TINY, UAT, finish, start, table


@pytest.mark.parametrize("encoding", ["cp1252", "cp437", "ascii"])
def test_a_code_page_without_a_letter_gets_its_escape(encoding):
    formula = ("target=formula", "target.name=жук")
    output = finish(start(UAT, "sweep", *formula, "--help", PYTHONIOENCODING=encoding))
    assert "жук" in output.encode().decode("unicode_escape")


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["study"], 0),
        (["no_such_command"], 1),
        pytest.param(["sweep", *TINY, "width=1..3", "out=a"], 0, marks=pytest.mark.slow),
    ],
)
def test_a_closed_pipe_changes_nothing(arguments, status):
    reader, writer = os.pipe()
    os.close(reader)
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": ""}
    with os.fdopen(writer) as pipe:
        done = subprocess.run([UAT, *arguments], stdout=pipe, stderr=pipe, env=environment)
    assert done.returncode == status
    assert "out=a" not in arguments or table("a")["width"].tolist() == [1, 2, 3]
