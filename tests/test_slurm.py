"""What sbatch is asked for, and a real one-node Slurm on loopback.

That needs slurmctld, slurmd, slurm-client and munge, and root: `make test-slurm`.
"""

import json
import os
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from helpers import finish, logits, read_csv, runs, start, wait_for

from augcheck.errors import UserError
from augcheck.nn.hardware import cpu_only
from augcheck.study.slurm import SlurmExecutor


@pytest.fixture
def script_for(monkeypatch):
    """The script that sbatch would get with these --slurm_args."""
    monkeypatch.setattr("shutil.which", lambda name: name)
    return lambda given: SlurmExecutor("study", 2, json.dumps(given))._executor._make_submission_file_text("job", "")


@pytest.mark.parametrize(
    ("given", "wanted", "unwanted"),
    [
        ({"use_srun": False}, "\njob\n", "srun"),
        ({"exclusive": False, "gpus_per_node": 0}, "--mem=32G", "--exclusive"),
        ({"mem_per_cpu": "2G"}, "--mem-per-cpu=2G", "--mem="),
        ({"additional_parameters": {"mem-per-gpu": "9G"}}, "--mem-per-gpu=9G", "--mem="),
        ({"gres": "gpu:v100:1"}, "--gres=gpu:v100:1", "--gpus-per-node"),
        ({"gres": "tmp:10G"}, "--gpus-per-node=1", "--time=5\n"),
        ({"gpus_per_task": 1, "cpus_per_gpu": 8}, "--cpus-per-gpu=8", "--cpus-per-task"),
        ({"additional_parameters": {"time": "2:00:00"}}, "--time=120\n", "--time=720"),
    ],
)
def test_slurm_args_are_honoured(script_for, given, wanted, unwanted):
    assert wanted in script_for(given) and unwanted not in script_for(given)


def test_a_time_in_any_of_slurms_forms_becomes_minutes(script_for):
    forms = {90: 90, "90": 90, "10:30": 11, "02:00:00": 120, "1-2": 1560, "1-2:30": 1590, "2-00:00:01": 2881}
    for limit, minutes in forms.items():
        assert f"--time={minutes}\n" in script_for({"time": limit})


@pytest.mark.parametrize(
    "given", [{"time": "2h"}, {"time": 0}, {"nodes": 2}, {"use_srun": "false"}, {"memory": "1G"}, ["time"]]
)
def test_slurm_args_that_cannot_be_honoured_are_refused(script_for, given):
    with pytest.raises(UserError, match="--slurm_args"):
        script_for(given)


def test_a_study_on_the_cpu_asks_for_no_gpu(script_for):
    with cpu_only(True):
        assert "--gpus" not in script_for({})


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


@pytest.mark.slurm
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
