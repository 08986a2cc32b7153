"""The W&B client retries for ever, prints, and hooks the interpreter's exit. In a process of its
own, it starts while the networks train, and can be ended whatever it is waiting for."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from uat.core.helpers import Helper, helper, receive, send
from uat.tracking.content import Attachments
from uat.tracking.settings import Waits, WandbSettings

# These would make our runs part of someone else's W&B service, sweep or run.
_FOREIGN = ("SERVICE", "SWEEP_", "LAUNCH", "RESUME", "FORK_FROM", "CONFIG_PATHS")
# W&B's defaults would send the script, the git state, the console, the host and its load.
_PRIVACY = {"CONSOLE": "off", "DOCKER": "", "HOST": "", "PROGRAM": "uat"}
_PRIVACY |= dict.fromkeys(["DISABLE_GIT", "LABEL_DISABLE", "SAGEMAKER_DISABLE"], "true")
_PRIVACY |= {"DISABLE_CODE": "true", "SAVE_CODE": "false", "ERROR_REPORTING": "false"}
# These three have no stable switch. As variables, they cannot break a client that drops them.
_PRIVACY |= {"X_DISABLE_META": "true", "X_DISABLE_STATS": "true", "X_SAVE_REQUIREMENTS": "false"}


@contextmanager
def running_worker(folder: Path, settings: WandbSettings, waits: Waits) -> Iterator[Helper]:
    """Holds the folder's lock: two commands may share a folder, but a run takes one writer."""
    with (
        FileLock(folder / "wandb" / "lock", waits.lock),
        (folder / "wandb" / "client.log").open("ab") as log,
        TemporaryDirectory(prefix="uat-", ignore_cleanup_errors=True) as scratch,
    ):
        foreign = tuple(f"WANDB_{name}" for name in _FOREIGN)
        environment = {k: v for k, v in os.environ.items() if not k.startswith(foreign)}
        ours = _PRIVACY | {"CACHE_DIR": scratch, "DATA_DIR": str(folder / "wandb")}
        ours["HTTP_TIMEOUT"] = "300"  # so that a query outlasts a rate limit
        environment |= {f"WANDB_{k}": v for k, v in ours.items()} | {"TMPDIR": scratch}
        try:
            with helper("uat.tracking.worker", environment, log) as worker:
                send(worker.stdin, (folder, settings, waits))
                yield worker
        finally:
            for link in folder.glob("wandb/*/logs/debug-core.log"):  # it points into `scratch`
                link.unlink(missing_ok=True)


def outcome(worker: Helper, attachments: Attachments, for_publishing: bool) -> tuple[str, str]:
    """Ends the upload. Returns the mode and an address, or "failed" and the reason."""
    send(worker.stdin, (attachments, for_publishing))
    with suppress(EOFError):
        return receive(worker.stdout)
    return "failed", "its client stopped; see wandb/client.log"
