"""A real one-node Slurm on loopback. Needs slurmctld, slurmd, slurm-client and munge, and root: `make test-slurm`."""

import os
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from helpers import finish, logits, read_csv, runs, start, wait_for

pytestmark = pytest.mark.slurm


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def slurm():
    """The environment in which Slurm's commands reach it."""
    host = socket.gethostname().split(".")[0]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "key").touch(0o600)
        (folder / "key").write_bytes(os.urandom(128))
        (folder / "slurm.conf").write_text(f"""
            ClusterName=test
            SlurmctldHost={host}(127.0.0.1)
            SlurmctldPort={free_port()}
            SlurmdPort={free_port()}
            CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
            SlurmUser=root
            AuthInfo=socket={folder}/munge,cred_expire=10
            StateSaveLocation={folder}
            SlurmdSpoolDir={folder}/spool
            SlurmctldPidFile={folder}/ctld.pid
            SlurmdPidFile={folder}/d.pid
            ProctrackType=proctrack/linuxproc
            TaskPlugin=task/none
            MpiDefault=none
            SelectType=select/cons_tres
            SelectTypeParameters=CR_CPU
            SlurmdParameters=config_overrides
            NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=4000
            PartitionName=main Nodes=ALL Default=YES State=UP
        """)
        env = {"SLURM_CONF": str(folder / "slurm.conf")}
        munge = [
            f"--{option}={folder}/{file}"
            for option, file in {"socket": "munge", "key-file": "key", "pid-file": "m.pid", "seed-file": "seed"}.items()
        ]
        daemons = []
        try:
            for command in ["munged", "-F", "-f", *munge], ["slurmctld", "-D"], ["slurmd", "-D"]:
                with Path(f"{command[0]}.log").open("w") as log:
                    daemons.append(subprocess.Popen(command, env=os.environ | env, stdout=log, stderr=log))
                time.sleep(1)
            wait_for(lambda: "idle" in start("sinfo", **env).communicate()[0], daemons[-1])
            yield env
        finally:
            start("scancel", "--user=root", **env).communicate()
            for daemon in reversed(daemons):
                daemon.terminate()
                daemon.wait()


def test_slurm_gives_the_local_numbers_though_a_job_is_pre_empted(slurm, tiny, data):
    flags = (
        *data,
        "--model",
        tiny("bert"),
        "--method",
        "aeda",
        "--seeds",
        2,
        "--metrics",
        "bleu",
        "--num_train_epochs",
        25,
        "--patience",
        25,
    )
    resources = '{"gpus_per_node": 0, "cpus_per_task": 1, "mem": "1G"}'
    study = start("augcheck", *flags, "--executor", "slurm", "--slurm_args", resources, **slurm)
    wait_for(lambda: any("1-step" in name for name in runs("study/results")), study)  # its job has 2-step still to run
    assert len(runs("study/results")) < 5
    running = finish(start("squeue", "--noheader", "--states=RUNNING", "--format=%i", **slurm)).split()
    # The warning that Slurm sends before it pre-empts. scancel fails if another of these jobs has just ended.
    start("scancel", "--signal=USR2", *running, **slurm).communicate()
    finish(start("augcheck", *flags, "--output_dir", "local"))
    finish(study)
    assert any("Requeued job" in log.read_text() for log in Path("study/slurm").glob("*.out"))
    assert len(runs("study/results")) == 10 and logits("study/results") == logits("local/results")
    assert read_csv("study/report/verdicts.csv") == read_csv("local/report/verdicts.csv")
