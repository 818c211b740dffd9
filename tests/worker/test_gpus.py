import pytest

from tests.service.harness import fake_nvidia_smi
from worker.gpus import GpusUnusable, find_gpus


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.mark.parametrize(
    ("visible", "minors"),
    [
        (None, ["2", "0", "1"]),
        ("", []),
        ("-1", []),
        ("2, 0", ["1", "2"]),
        ("0,7,1", ["2"]),
        ("1,1", ["0"]),
        ("GPU-1a,GPU-0abc", ["0", "2"]),
        ("GPU-", []),
        ("3", []),
    ],
)
def test_the_visible_gpus_are_found_by_their_device_files(tmp_path, monkeypatch, visible, minors):
    fake_nvidia_smi(tmp_path, [2, 0, 1, "N/A"])
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert [gpu.minor for gpu in find_gpus()] == minors


def test_no_driver_means_no_gpu():
    assert find_gpus() == []


def test_a_broken_driver_is_told_in_its_own_words(tmp_path):
    (fake_nvidia_smi(tmp_path, []) / "nvidia-smi").write_text("#!/bin/sh\necho version mismatch\nexit 18\n")
    with pytest.raises(GpusUnusable, match="version mismatch"):
        find_gpus()
