"""The process that holds the W&B client. process.py starts it, and may kill it any time."""

import os
import pickle
import queue
import sys
import tempfile
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor, as_completed
from importlib import import_module
from typing import Any

import wandb
from wandb.sdk.lib import wbauth

from uat.tracking.messages import CurveLog, Finish, Reply, Session
from uat.tracking.process import kill_tree
from uat.tracking.run import CurveRun

_RUNS_AT_ONCE = 16  # opening or closing a run is mostly waiting for the server

# W&B's defaults would send the script, the git state, the command line, the console and the host.
_PRIVATE: dict[str, Any] = {
    "console": "off",
    "disable_code": True,
    "disable_git": True,
    "host": "",
    "label_disable": True,
    "program": "uat",
    "sagemaker_disable": True,
    "save_code": False,
    "x_disable_machine_info": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_save_requirements": False,
}

_replying = threading.Lock()


def reply(kind: str, text: str = "") -> None:
    with _replying:
        pickle.dump(Reply(kind, text), sys.stdout.buffer)
        sys.stdout.flush()


def _start(session: Session) -> wandb.Settings:
    """Set the client up and choose its mode, without a prompt and without asking the server."""
    ours = wandb.Settings(
        root_dir=str(session.folder),
        use_dot_wandb=False,
        project=session.project,
        init_timeout=session.init_timeout,
        reinit="create_new",
        silent=True,
        symlink=False,
        **_PRIVATE,
    )
    if session.mode != "auto":  # which leaves it to WANDB_MODE and `wandb offline`
        ours.update_from_dict({"mode": session.mode})
    if session.entity:
        ours.entity = session.entity
    settings = wandb.setup(ours).settings
    if settings.mode not in ("offline", "dryrun", "disabled"):
        # wandb.login would do, but it rewrites the user's settings files.
        key = wbauth.authenticate_session(host=settings.base_url, source="uat", prompt=False)
        settings.mode = "online" if key else "offline"
    os.chdir(tempfile.gettempdir())  # or a config-defaults.yaml of the user's would be uploaded
    return settings


def _serve(inbox: queue.SimpleQueue[Any]) -> None:
    session: Session = inbox.get()
    settings = _start(session)
    online = settings.mode == "online"
    reply("done", settings.mode)
    for module in ("pandas", "PIL.Image"):  # W&B would import them after the last result
        import_module(module)

    runs: dict[str, CurveRun] = {}
    pool = ThreadPoolExecutor(_RUNS_AT_ONCE if online else 1)
    while not isinstance(message := inbox.get(), Finish):
        logs: list[CurveLog] = message
        for curve in {log.curve for log in logs} - runs.keys():
            runs[curve] = CurveRun(session.folder, curve, online, lambda: reply("progress"))
        for sent in as_completed([pool.submit(runs[log.curve].send, log) for log in logs]):
            sent.result()
        reply("done")

    url = ""
    if online:
        settings.entity = next(run.entity for run in runs.values())
        url = f"{settings.project_url}/groups/{message.group}"
        if message.dashboard:
            from uat.tracking.dashboard import save_dashboard

            url = save_dashboard(settings.entity, session.project, message.group, message.figures)
    wandb.teardown()
    reply("done", url)


def _listen(inbox: queue.SimpleQueue[Any]) -> None:
    """The pipe closes if the launching process dies, and then nothing may stay behind."""
    try:
        while True:
            inbox.put(pickle.load(sys.stdin.buffer))
    finally:
        kill_tree(os.getpid())


def main() -> None:
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    listener = threading.Thread(target=_listen, args=(inbox,))
    listener.start()
    try:
        _serve(inbox)
    except Exception as error:
        traceback.print_exc()
        reply("failed", str(error).partition("\n")[0] or type(error).__name__)
    listener.join()


if __name__ == "__main__":
    main()
