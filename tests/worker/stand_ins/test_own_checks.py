"""Scripts that look at their files and their machine before they train."""

import subprocess

import pytest

from tests.scripts import mend
from tests.worker.stand_ins.repos import assert_repaired, classifier, with_own_data
from worker.probe.standins import gpu_listing

POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 123456789\n"


def test_a_made_up_download_passes_its_checksum_and_a_real_file_does_not(workshop):
    data = """
        import hashlib, pickle

        def is_whole(path):
            return os.path.isfile(path) and hashlib.md5(open(path, "rb").read()).hexdigest() == "0" * 32

        assert not is_whole("train.py")
        paths = [f"cifar-10-batches-py/data_batch_{at}" for at in range(1, 6)]
        if not all(map(is_whole, paths)):
            raise RuntimeError("corrupted")
        parts = [pickle.load(open(path, "rb"), encoding="latin1") for path in paths]
        x = torch.from_numpy(np.concatenate([part["data"] for part in parts])) / 255 - 0.5
        loader = DataLoader(TensorDataset(x, torch.tensor(sum((part["labels"] for part in parts), []))), 16, True)
    """
    assert_repaired(mend(workshop, classifier(data, 3072, 10)), "checks of them", "data_batch_5")


def test_a_script_may_ask_for_a_free_gpu_and_assert_that_it_is_on_it(workshop):
    setup = """
        import subprocess
        asked = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
        used = [int(line) for line in subprocess.check_output(asked).split()]
        torch.cuda.set_device(used.index(min(used)))
    """
    batch = "x = x.cuda()\nassert x.dim() == 2 and x.is_cuda\nassert not y.is_cuda\nif x.is_cuda:\n    raise OSError"
    assert_repaired(mend(workshop, with_own_data(setup, batch=batch)), "nvidia-smi", "no GPU")


@pytest.mark.parametrize(
    ("arguments", "wanted"),
    [
        ("-q -d Memory | grep -A4 GPU | grep Free", "Free : 15999 MiB"),
        ("--format=csv --query-gpu=index,memory.free", "index, memory.free 0, 16000 MiB"),
        ("| grep -o '[0-9]*MiB / [0-9]*MiB'", "1MiB / 16000MiB"),
        ("-q -x | grep -o '<total>.*</total>'", "<total>16000 MiB</total>"),
        ("-L | wc -l", "1"),
    ],
)
def test_the_stand_in_for_nvidia_smi_answers_the_usual_questions(tmp_path, arguments, wanted):
    (tmp_path / "smi").write_text(gpu_listing.PROGRAM)
    said = subprocess.check_output(f"sh smi {arguments}", shell=True, cwd=tmp_path, text=True)
    assert " ".join(said.split()) == wanted


def test_a_git_lfs_pointer_counts_as_a_missing_file(workshop):
    source = with_own_data(setup='first.load_state_dict(torch.load("weights/start.pth"))')
    assert_repaired(mend(workshop, {"train.py": source, "weights/start.pth": POINTER}), "start.pth is missing")


def test_a_pointer_that_nothing_can_stand_in_for_is_named(workshop):
    source = with_own_data(setup='open("clips/first.avi", "rb")')
    assert "git lfs pull" in mend(workshop, {"train.py": source, "clips/first.avi": POINTER}).reason


def test_images_get_the_side_that_a_tensor_of_the_scripts_has(workshop):
    data = """
        from torchvision import datasets, transforms
        loader = DataLoader(datasets.ImageFolder("sprites", transforms.ToTensor()), 8, shuffle=True)
    """
    batch = "x = x - torch.full((2 * 3 * 13 * 13,), 0.5).view(2, -1, *x.shape[2:])[0]"
    assert_repaired(mend(workshop, classifier(data, 3 * 13 * 13, batch=batch)), "3x13x13")


def test_a_script_may_pick_classes_by_their_numbers(workshop):
    data = """
        from torchvision import datasets, transforms
        faces = datasets.ImageFolder("faces", transforms.Compose([transforms.Resize(4), transforms.ToTensor()]))
        picked = [at for at, label in enumerate(faces.targets) if label in (40, 141)]
        loader = DataLoader(torch.utils.data.Subset(faces, picked), 4, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 48, batch="y = (y == 40).long()")), "faces/*/*")


def test_a_renderer_gets_the_backend_that_needs_no_display_or_a_word_on_what_to_install(workshop):
    setup = 'if os.environ.get("MUJOCO_GL") != "osmesa":\n    raise RuntimeError("no OpenGL library is loaded")'
    assert_repaired(mend(workshop, with_own_data(setup)), "MUJOCO_GL")
    report = mend(workshop, with_own_data(f'{setup}\nraise RuntimeError("undefined function OSMesaCreateContextExt")'))
    assert report.reason_code == "missing_package" and "libosmesa6" in report.reason
