"""The process that logs a folder. It is sent None when the folder grows, and at last the rest."""

import math
import os
import pickle
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import urlopen

import PIL.PngImagePlugin  # noqa: F401 (W&B would import it after the last result)
import wandb

from uat.core.helpers import kill_tree, receive, send
from uat.tracking.group import Group
from uat.tracking.settings import WandbSettings


def main() -> None:
    _guarded(lambda: _end(*_serve()))


def _guarded(duty: Callable[[], None]) -> None:
    """A client that has failed cannot be used again. The command's death is an EOFError."""
    try:
        duty()
    except Exception as error:
        traceback.print_exc()
        _end("failed", str(error).partition("\n")[0].rstrip(".") or type(error).__name__)


def _end(mode: str, text: str) -> None:
    send(sys.stdout.buffer, (mode, text))
    kill_tree(os.getpid())


def _serve() -> tuple[str, str]:
    """Another thread uploads, so that this one can give up whatever the client waits for."""
    folder, wanted, waits = receive(sys.stdin.buffer)
    settings = _start_client(folder, wanted)
    if settings.mode == "disabled":
        return settings.mode, ""
    group, uploads, latest = Group(folder, settings), ThreadPoolExecutor(1), None
    while (ending := receive(sys.stdin.buffer)) is None:
        if latest:
            latest.cancel()  # if it has not begun: one pass catches up
        latest = uploads.submit(_guarded, group.send)
    attachments, for_publishing = ending
    if for_publishing and not group.online:
        return settings.mode, ""

    upload = uploads.submit(group.finish, attachments, for_publishing, waits.lag)
    orphaned = ThreadPoolExecutor(1).submit(sys.stdin.buffer.read)
    size = len(pickle.dumps(attachments)) + sum(attachments.weights.values())
    start, allowance = time.monotonic(), size * waits.per_byte
    last_call = start + waits.last_call if group.online and not for_publishing else math.inf
    patience = waits.dead if group.online else waits.busy
    while not wait([upload], 0.1).done:
        now = time.monotonic() - allowance
        is_stuck = now > max(start, group.last_progress) + patience
        if is_stuck and patience < waits.busy and _answers(settings.base_url, waits.dead / 4):
            patience = waits.busy
        elif is_stuck or now > last_call or orphaned.done():
            raise TimeoutError("no answer in time")
    return settings.mode, upload.result()


def _start_client(folder: Path, wanted: WandbSettings) -> wandb.Settings:
    """Chooses the mode, with no prompt and no request."""
    ours: dict[str, Any] = {"entity": wanted.entity} if wanted.entity else {}
    ours |= {} if wanted.mode == "auto" else {"mode": wanted.mode}
    ours |= {"project": wanted.project, "root_dir": str(folder), "use_dot_wandb": False}
    ours |= {"reinit": "create_new", "silent": True, "symlink": False, "init_timeout": 3600}
    ours["allow_offline_artifacts"] = False  # a table would be known by its absolute path
    settings = wandb.setup(wandb.Settings(**ours)).settings
    if settings.mode != "disabled":
        settings.mode = "online" if wandb.login(prompt=False, verify=False) else "offline"
    os.chdir(tempfile.gettempdir())  # or a config-defaults.yaml of the user's would be uploaded
    return settings


def _answers(server: str, seconds: float) -> bool:
    """The client waits out 429s in silence, so a busy server would look like a dead one."""
    try:
        return bool(urlopen(f"{server}/graphql", b'{"query": "query Alive {__typename}"}', seconds))
    except Exception as error:
        return isinstance(error, HTTPError) and error.code < 500
