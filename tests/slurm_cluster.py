"""A private single-node Slurm on loopback, with two device files that stand in for GPUs."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from commands import wait_until

_PATH = f"{os.environ['PATH']}:/usr/sbin"
_PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch", "srun")
IS_INSTALLED = all(shutil.which(program, path=_PATH) for program in _PROGRAMS)

_CONFIG = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser={user}
SlurmdUser={user}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthType=auth/munge
AuthInfo=socket={root}/munge.socket
StateSaveLocation={root}/state
SlurmdSpoolDir={root}/spool
SlurmctldPidFile={root}/slurmctld.pid
SlurmdPidFile={root}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
KillWait=2
JobRequeue=0
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs=8 RealMemory=64000 Gres=gpu:2
PartitionName=main Nodes={host} Default=YES State=UP
"""


def _free_ports():
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        return a.getsockname()[1], b.getsockname()[1]


class Slurm:
    def __init__(self, root):
        self.environment = {"SLURM_CONF": str(root / "slurm.conf")}

    def __call__(self, *command):
        environment = os.environ | self.environment
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        return done.stdout

    def queue(self, form="%i"):
        return self("squeue", "--array", "--noheader", f"--format={form}").splitlines()


@contextmanager
def private_slurm():
    with ExitStack() as stack:
        # Not pytest's folder: a socket's path must be short.
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        slurm, user = Slurm(root), getpass.getuser()
        host = socket.gethostname().partition(".")[0]
        config = _CONFIG.format(host=host, user=user, root=root, ports=_free_ports())
        (root / "slurm.conf").write_text(config)
        (root / "gres.conf").write_text("Name=gpu File=/dev/null\nName=gpu File=/dev/zero\n")
        (root / "munge.key").write_bytes(os.urandom(128))
        (root / "munge.key").chmod(0o600)
        root.chmod(0o711)

        def daemon(name, *arguments):
            log = stack.enter_context((root / f"{name}.log").open("w"))
            command = [shutil.which(name, path=_PATH), *arguments]
            environment = os.environ | slurm.environment
            process = subprocess.Popen(command, env=environment, cwd=root, stdout=log, stderr=log)
            stack.enter_context(process)
            stack.callback(process.terminate)

        files = [f"--{kind}-file={root}/munge.{kind}" for kind in ("key", "pid", "seed")]
        daemon("munged", "--foreground", "--force", f"--socket={root}/munge.socket", *files)
        wait_until((root / "munge.socket").exists)
        daemon("slurmctld", "-D")
        daemon("slurmd", "-D")
        wait_until(lambda: slurm("sinfo", "--noheader", "--format=%t").strip() == "idle")
        try:
            yield slurm
        finally:
            slurm("scancel", f"--user={user}")
            wait_until(lambda: not slurm.queue())
