import socket

import pytest

from cxr_jax import UserError
from cxr_jax.training.joining import Place, join, slurm_place
from tests.helpers import (
    assert_close,
    at_message,
    final_trees,
    finish_all,
    launch_hosts,
    sgd_config,
    wait_until,
)


def test_two_hosts_match_one_and_resume_after_one_is_killed(packed, one_device, tmp_path):
    workdir = tmp_path / "run"
    configs = [sgd_config(packed, train__checkpoint_seconds=0)] * 2
    first, second = launch_hosts(configs, workdir, [at_message("Epoch 1/", "time.sleep(400)"), ""])
    try:
        wait_until((workdir / "checkpoints" / "3").exists, first)
    finally:
        for process in (second, first):
            process.kill()
            process.communicate()
    assert "Resuming" in finish_all(launch_hosts(configs, workdir))[0]
    assert_close(final_trees(workdir)["last"], one_device)


def test_hosts_with_different_configs_do_not_start(manifest, tmp_path):
    configs = [sgd_config(manifest), sgd_config(manifest, data__image_size=32)]
    for messages in finish_all(launch_hosts(configs, tmp_path / "run"), 1):
        assert "data.image_size: 32 here, 24 on host 0" in messages
    assert not (tmp_path / "run").exists()


def test_the_first_hosts_refusal_ends_the_other_with_its_message(packed, tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "notes.txt").write_text("mine")
    for messages in finish_all(launch_hosts([sgd_config(packed)] * 2, tmp_path / "run"), 1):
        assert f"error: Host 0: {tmp_path / 'run'} is in use" in messages
        assert "Traceback" not in messages


def test_a_busy_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(UserError, match="in use"):
        join(f"127.0.0.1:{busy.getsockname()[1]}", 2, 0)


@pytest.mark.parametrize(
    ("tasks", "variables", "gpus"),
    [
        ("1(x8)", {"CUDA_VISIBLE_DEVICES": "0,1,2,3", "SLURM_LOCALID": "0"}, None),
        ("4(x2)", {"CUDA_VISIBLE_DEVICES": "0,1,2,3", "SLURM_LOCALID": "1"}, [1]),
        ("6,2", {"CUDA_VISIBLE_DEVICES": "4,5,6,7", "SLURM_LOCALID": "1"}, [2, 3]),
        ("4(x2)", {"CUDA_VISIBLE_DEVICES": "0", "SLURM_GPUS_PER_TASK": "1"}, None),
    ],
)
def test_slurms_tasks_use_every_gpu_once(tasks, variables, gpus):
    step = {"SLURM_PROCID": "7", "SLURM_NTASKS": "8", "SLURM_NODEID": "1"}
    assert slurm_place({**step, "SLURM_STEP_TASKS_PER_NODE": tasks, **variables}) == Place(
        8, 7, gpus
    )


def test_sbatch_without_srun_is_told_so():
    with pytest.raises(UserError, match="srun"):
        slurm_place({"SLURM_PROCID": "0", "SLURM_NTASKS": "8"})
