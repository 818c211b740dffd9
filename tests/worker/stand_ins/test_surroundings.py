import pytest

from tests.generated import projects
from tests.scripts import judge_edit, mend, training
from tests.worker.stand_ins.repos import assert_repaired, classifier, with_own_data
from worker.engine import Workshop
from worker.limits import Limits
from worker.sandbox import Sandbox

CUDA = """
    torch.cuda.set_device(0)
    torch.set_default_tensor_type("torch.cuda.FloatTensor")
    first.cuda(), second.to(torch.device("cuda:0"))
    noise, scaler = torch.cuda.FloatTensor(4).zero_(), torch.cuda.amp.GradScaler()
"""


def test_what_is_sent_to_cuda_runs_on_the_cpu(workshop):
    batch = """
        with torch.autocast("cuda"), torch.cuda.device(0):
            x = x.pin_memory().cuda(non_blocking=True).type(torch.cuda.FloatTensor) + torch.zeros(4, device="cuda")
        y = y.to(0)
        torch.cuda.synchronize()
    """
    report = mend(workshop, with_own_data(CUDA, batch=batch))
    assert_repaired(report, "ran on the CPU")
    assert "The script can use CUDA, and was run on the CPU." in report.caveats


def test_a_script_that_insists_on_a_gpu_is_told_that_there_is_one(workshop):
    setup = 'if not torch.cuda.is_available():\n    raise SystemExit("Needs a GPU")\nfirst.cuda()'
    assert_repaired(mend(workshop, with_own_data(setup)), "ran on the CPU")


def test_a_write_to_a_copy_on_the_cpu_is_no_fault(workshop):
    source = with_own_data("first.cuda()").replace("h *= 2", "h.detach().cpu().mul_(255)")
    report = mend(workshop, source)
    assert (report.verdict, report.hazards) == ("clean", [])


def test_pretrained_weights_and_a_missing_checkpoint_stay_random(workshop):
    setup = """
        import torchvision
        torchvision.models.squeezenet1_1(weights="DEFAULT")
        if not os.path.isfile("/models/start.pth.tar"):
            raise ValueError("no checkpoint")
        saved = torch.load("/models/start.pth.tar")
        first.load_state_dict({name[7:]: value for name, value in saved["state_dict"].items()})
        second.load_state_dict(saved["model"].float().state_dict())
        print(saved["epoch"] + 1)
    """
    assert_repaired(mend(workshop, with_own_data(setup)), "squeezenet1_1", "/models/start.pth.tar is missing")


def test_a_missing_checkpoint_may_be_loaded_layer_by_layer(workshop):
    setup = """
        saved, before = torch.load("pretrained/backbone.pth"), first.weight.clone()
        first.weight.data.copy_(saved["features.0.weight"].view(16, 4))
        second.load_state_dict({"weight": saved["head.weight"], "bias": torch.ones(2)})
        assert torch.equal(first.weight, before) and second.bias.tolist() == [1, 1]
    """
    assert_repaired(mend(workshop, with_own_data(setup)), "pretrained/backbone.pth is missing")


def test_darknets_weights_may_be_missing(workshop):
    setup = """
        import numpy as np
        before = first.weight.clone()
        with open("backbone/darknet53.conv.74", "rb") as file:
            seen = np.fromfile(file, dtype=np.int32, count=5)[3]
            numbers = np.fromfile(file, dtype=np.float32)
        assert seen == 0 and numbers.size > 64
        first.weight.data.copy_(torch.from_numpy(numbers[:64]).view_as(first.weight))
        assert torch.equal(first.weight, before)
    """
    assert_repaired(mend(workshop, with_own_data(setup)), "darknet53.conv.74 is missing")


def test_a_known_networks_arrays_may_be_missing(workshop):
    setup = """
        import numpy as np
        saved, before = np.load("checkpoint/ViT-B_16.npz"), first.weight.clone()
        kernel = torch.from_numpy(saved["block_0/loss/kernel"].transpose([1, 0]))
        assert kernel.size() == first.weight.size()
        first.weight.data.copy_(kernel)
        assert torch.equal(first.weight, before)
    """
    assert_repaired(mend(workshop, with_own_data(setup)), "ViT-B_16.npz is missing")


def test_an_optional_checkpoint_is_not_made_up_for_another_error(workshop):
    setup = 'if os.path.exists("last.pth"):\n    first.load_state_dict(torch.load("last.pth"))\n1 / 0'
    report = mend(workshop, with_own_data(setup))
    assert (report.reason_code, report.substitutions) == ("script_error", [])


def test_loggers_do_nothing_and_absolute_outputs_land_in_scratch(workshop, tmp_path):
    setup = f"""
        import matplotlib.pyplot as plt
        import tensorflow as tf
        import visdom, wandb
        from torch.utils.tensorboard import SummaryWriter
        from torchsummary import summary

        plt.style.use(["seaborn-darkgrid", "of-a-package"])
        assert plt.style.context("of-a-package")(lambda: 1)() == 1
        assert wandb.run is None and not os.path.exists("of-a-package")
        wandb.init(project="p", config={{"rate": 2}})
        assert wandb.config.rate == 2 and wandb.run.name
        board, window, old = SummaryWriter("/var/runs"), visdom.Visdom(port=1), tf.summary.FileWriter("logs")
        assert os.path.isdir("/var/runs") and os.path.isdir(SummaryWriter().log_dir)
        assert window.check_connection() and not os.path.exists("/results/model.pt")
        os.makedirs("/results"), os.makedirs({str(tmp_path)!r}, exist_ok=True)
    """
    epoch_end = f"""
        board.add_scalar("loss", loss, epoch), window.line([loss.item()]), wandb.log({{"loss": loss}})
        plt.show(), plt.savefig("/nowhere/loss.png")
        torch.save(first.state_dict(), "/results/model.pt"), open({str(tmp_path / "out")!r}, "w").close()
    """
    report = mend(workshop, with_own_data(setup, epoch_end=epoch_end))
    assert_repaired(report, "`visdom`", "`wandb`", "tensorboard", "TensorFlow's summary", "Plots")
    assert not any(tmp_path.iterdir())


def test_a_missing_package_may_be_imported_if_it_is_never_used(workshop):
    setup = """
        from not_installed.metrics import ssim
        from PIL import dropped_long_ago
        from PIL.ImageOps import dropped_from_a_module
        try:
            import optional_speedup
        except ImportError:
            optional_speedup = None
        assert optional_speedup is None
    """
    report = mend(workshop, with_own_data(setup))
    assert_repaired(report, "`not_installed` cannot be imported", "dropped_long_ago", "dropped_from_a_module")


@pytest.mark.parametrize(
    "use", ["try:\n    x = x * extra.scale\nexcept BaseException:\n    pass", "x = extra.jitter(x)"]
)
def test_a_missing_package_that_training_uses_is_named_and_never_faked(workshop, use):
    report = mend(workshop, with_own_data("import not_installed as extra", batch=use))
    assert (report.verdict, report.reason_code) == ("failed", "missing_package")
    assert "'not_installed'" in report.reason


@pytest.mark.parametrize("decorator", ["own_gpu_code.jit", "own_gpu_code.util.memoize(for_each_device=True)"])
def test_a_missing_package_may_decorate_what_is_never_called(workshop, decorator):
    setup = f"import own_gpu_code\n@{decorator}\ndef faster(x):\n    return x"
    assert_repaired(mend(workshop, with_own_data(setup)), "`own_gpu_code` cannot be imported")
    report = mend(workshop, with_own_data(setup, batch="x = faster(x)"))
    assert (report.verdict, report.reason_code) == ("failed", "missing_package")


def test_what_torch_dropped_is_never_excused_as_an_unused_import(workshop):
    report = mend(workshop, with_own_data("import torch.legacy"))
    assert (report.verdict, report.substitutions) == ("verified", [])
    assert "-import torch.legacy" in report.patch
    report = mend(workshop, with_own_data("import torch.legacy\nlater = lambda: torch.legacy.nn"))
    assert (report.verdict, report.reason_code) == ("failed", "script_error")


def test_a_logger_that_feeds_the_training_is_blamed(workshop):
    report = mend(workshop, with_own_data("import wandb", batch="x = x * wandb.Api().scale"))
    assert (report.verdict, report.reason_code) == ("failed", "stand_in_suspected")


def test_functions_that_other_libraries_dropped_are_supplied_and_reported(workshop):
    setup = """
        import inspect, time
        from PIL import Image
        time.clock(), Image.ANTIALIAS
        assert inspect.getargspec(lambda rate: 0).args == ["rate"]
    """
    assert_repaired(mend(workshop, with_own_data(setup)), "time.clock", "PIL.Image.ANTIALIAS", "getargspec")


def test_old_gym_code_runs_on_the_real_simulator(workshop):
    setup = """
        import copy, gym
        env = copy.deepcopy(gym.make("Pendulum-v0"))
        env.seed(1)
        assert env.reset().shape == (3,) and env._max_episode_steps == env.spec.max_episode_steps == 200
        assert isinstance(env, gym.wrappers.TimeLimit)
    """
    batch = "state, reward, done, _ = env.step(env.action_space.sample())\nx[:, 1:] = torch.tensor(state)"
    assert_repaired(mend(workshop, with_own_data(setup, batch=batch)), "Pendulum-v1")


def test_old_gym_code_is_found_behind_a_changed_import_path(workshop):
    player = "import gym\nenv = gym.make('CartPole-v1')\nenv.reset()\nstate, reward, done, _ = env.step(0)\n"
    setup = "import sys\nsys.path.append('rl-code')\nimport player"
    assert_repaired(mend(workshop, {"train.py": with_own_data(setup), "rl-code/player.py": player}), "Gym")


def test_a_slow_step_gets_a_smaller_batch_in_the_loader_and_in_its_option(workshop):
    setup = """
        import time
        parser = argparse.ArgumentParser()
        parser.add_argument("--batchSize", type=int, default=32)
        options = parser.parse_args()
    """
    batch = "time.sleep(0.7 * (len(x) > 16))\nx = x + torch.zeros(options.batchSize, 4)"
    report = mend(workshop, {"train.py": with_own_data(setup, batch=batch), "gradmend.toml": "budget.updates = 60"})
    assert_repaired(report, "The batch size was lowered from 32")


def test_a_batch_size_in_the_code_or_its_settings_is_lowered_with_the_rate_of_sgd(workshop):
    setup = 'import json, time\nBATCH_SIZE = json.load(open("run.json"))["train"]["batch_size"]\nmb_size = 32'
    batch = "time.sleep(0.7 * (len(x) > 16))\nx = x + torch.zeros(BATCH_SIZE, 4) + torch.zeros(mb_size, 4)"
    source = with_own_data(setup, batch=batch).replace("Adam", "SGD").replace("lr=0.003", "lr=0.1")
    files = {"train.py": source, "run.json": '{"train": {"batch_size": 32}}', "gradmend.toml": "budget.updates = 60"}
    assert_repaired(mend(workshop, files), "The batch size was lowered from 32", "Learning rates were lowered")


def test_wide_convolutions_are_built_in_groups_where_a_step_is_slow(workshop):
    setup = "import time\nwide = nn.Conv2d(128, 128, 3, padding=1)"
    batch = "time.sleep(0.5 * (wide.groups == 1))\nassert wide(torch.ones(1, 128, 1, 1)).shape == (1, 128, 1, 1)"
    report = mend(workshop, with_own_data(setup, batch=batch))
    assert_repaired(report, "split into groups")
    assert not any("batch size" in each for each in report.substitutions)


@pytest.mark.parametrize(
    "fault", ["z *= 2", "with torch.no_grad():\n    wide.weight.mul_(1.001)"], ids=["input", "weight"]
)
def test_a_wide_linear_layer_in_blocks_keeps_its_faults(workshop, fault):
    before = """
        import time
        first, wide, second = nn.Linear(4, 2048), nn.Linear(2048, 2048), nn.Linear(2048, 1)
        optimizer = torch.optim.SGD([*first.parameters(), *wide.parameters(), *second.parameters()], lr=0.001)
    """
    forward = f"time.sleep(0.5 * (wide.weight.size(1) == wide.in_features))\nz = first(x) + 1\nh = wide(z)\n{fault}"
    report = mend(workshop, {"train.py": training(forward, before), "gradmend.toml": "budget.updates = 40"})
    assert any("split into blocks" in each for each in report.substitutions)
    assert report.verdict != "clean" and report.hazards, report.reason


def test_an_image_size_is_lowered_where_the_script_has_no_loader(workshop):
    data = """
        import time
        image_size = 64
        images = torch.randn(40, 2, 4, 1, 1).expand(-1, -1, -1, image_size, image_size)
        loader = [(x, (x[:, 0, 0, 0] > 0).long()) for x in images]
    """
    source = classifier(data, 4, batch="time.sleep(1.5 * (x.shape[-1] > 32))\nx = x.mean((2, 3))")
    assert_repaired(mend(workshop, source), "`image_size` was lowered from 64 to 32")


@pytest.mark.parametrize(
    "setting",
    [
        "input_size = (128, 64)",
        'parser = argparse.ArgumentParser(); parser.add_argument("--input-size", default="128,64"); '
        'input_size = list(map(int, parser.parse_args().input_size.split(",")))',
    ],
)
def test_a_width_and_a_height_are_lowered_together(workshop, setting):
    data = f"""
        import time
        {setting}
        images = torch.randn(40, 2, 4, 1, 1).expand(-1, -1, -1, *input_size)
        loader = [(x, (x[:, 0, 0, 0] > 0).long()) for x in images]
    """
    batch = "assert x.shape[2] == 2 * x.shape[3]\ntime.sleep(1.5 * (x.shape[-1] > 32))\nx = x.mean((2, 3))"
    assert_repaired(mend(workshop, classifier(data, 4, batch=batch)), "`input_size` was lowered from 128")


def test_a_script_that_logs_its_commit_gets_one(workshop):
    setup = 'import subprocess\nassert len(subprocess.check_output(["git", "rev-parse", "HEAD"]).strip()) == 40'
    assert_repaired(
        mend(workshop, with_own_data(f'{setup}\nsubprocess.check_call(["git", "log"])')), "one empty commit"
    )


def test_a_script_may_ask_for_the_size_of_its_terminal(workshop):
    setup = (
        'rows, columns = os.popen("stty size").read().split()\nassert os.get_terminal_size().columns == int(columns)'
    )
    assert_repaired(mend(workshop, with_own_data(setup)))


def test_an_output_folder_that_the_author_had_is_made(workshop):
    report = mend(workshop, with_own_data('os.mkdir("runs/a/")', epoch_end='torch.save(1, "saved/last.pt")'))
    assert_repaired(report, "The missing folder runs was made", "The missing folder saved was made")


def test_images_are_shrunk_where_the_smallest_batch_is_still_too_slow(workshop):
    data = """
        import time
        x = torch.randn(200, 4, 1, 1).expand(-1, -1, 128, 128)
        loader = DataLoader(TensorDataset(x, (x[:, 0, 0, 0] > 0).long()), 2, shuffle=True)
    """
    source = classifier(data, 4, batch="time.sleep(1.5 * (x.shape[-1] > 64))\nx = x.mean((2, 3))")
    assert_repaired(mend(workshop, source), "The images of each batch were shrunk")


def test_images_within_an_object_are_shrunk_with_their_mask(workshop):
    data = """
        import time

        class Padded:
            def __init__(self, images):
                self.images, self.mask = images, images[:, 0] > 0

        def collate(samples):
            images, labels = torch.utils.data.default_collate(samples)
            return Padded(images), labels

        x = torch.randn(200, 4, 1, 1).expand(-1, -1, 128, 128)
        loader = DataLoader(TensorDataset(x, (x[:, 0, 0, 0] > 0).long()), 2, shuffle=True, collate_fn=collate)
    """
    batch = "time.sleep(1.5 * (x.images.shape[-1] > 64))\nx = (x.images + x.mask[:, None]).mean((2, 3))"
    assert_repaired(mend(workshop, classifier(data, 4, batch=batch)), "The images of each batch were shrunk")


def test_sequences_are_shortened_where_the_smallest_batch_is_still_too_slow(workshop):
    data = """
        import time
        parser = argparse.ArgumentParser()
        parser.add_argument("--seq_len", type=int, default=512)
        length = parser.parse_args().seq_len
        loader = [(x, (x[:, 0] > 0).long()) for x in torch.randn(40, 16, 4)]
    """
    source = classifier(data, 4, batch="time.sleep(1.5 * (length > 256))")
    assert_repaired(mend(workshop, source), "`seq_len` was lowered from 512")


def test_a_set_that_takes_too_long_to_generate_gets_fewer_samples():
    setup = """
        import time
        parser = argparse.ArgumentParser()
        parser.add_argument("--train_size", type=int, default=1_000_000)
        time.sleep(parser.parse_args().train_size / 10_000)
    """
    with Workshop(Sandbox(Limits(run_seconds=12), True)) as workshop:
        assert_repaired(mend(workshop, with_own_data(setup)), "`train_size` was lowered from 1000000")


def test_data_is_made_up_for_a_script_that_spends_its_time_on_empty_epochs():
    data = """
        import time
        rows = [np.load(name) for name in sorted(glob.glob("rows/*.npy"))]
        labels = [int(np.load(f"kinds/{at:05}.npy")[0] > 0.5) for at in range(len(rows))]
        loader = DataLoader(list(zip(rows, labels)), 4)
    """
    with Workshop(Sandbox(Limits(run_seconds=15), True)) as workshop:
        report = mend(workshop, classifier(data, 16, epoch_end="time.sleep(60 * (not rows))"))
    assert_repaired(report, "rows/*.npy is missing")


def test_an_evaluation_that_a_real_list_makes_too_long_is_cut_short():
    data = """
        import time
        x, y = np.load("x.npy"), np.load("labels.npy")
        loader = DataLoader(list(zip(x, y)), 4, shuffle=True)
        held_out = DataLoader(TensorDataset(torch.zeros(5000)))
    """
    source = classifier(data, 16, epoch_end="for _ in held_out:\n    time.sleep(0.01)")
    with Workshop(Sandbox(Limits(run_seconds=20), True)) as workshop:
        assert_repaired(mend(workshop, source), "Each epoch was cut short")


def test_a_script_that_counts_on_several_gpus_is_told_of_two(workshop):
    setup = "first = first.cuda()\nif torch.cuda.device_count() > 1:\n    first = nn.DataParallel(first)\nfirst.module"
    assert_repaired(mend(workshop, with_own_data(setup)), "There was no GPU")


def test_made_up_data_is_not_blamed_for_a_changed_interface(workshop):
    data = 'x, y = np.load("x.npy"), np.load("labels.npy")\nloader = DataLoader(list(zip(x, y)), 4, shuffle=True)'
    report = mend(workshop, classifier(data, 16, setup="import scipy.special\nscipy.special.dropped(x)"))
    assert report.reason_code == "script_error" and "its old version" in report.reason


def test_a_made_up_checkpoint_never_leads_round_a_broken_branch(workshop):
    setup = """
        if os.path.exists("last.pth"):
            saved = torch.load("last.pth")
            first.load_state_dict(saved["best_model"])
        else:
            first.apply(undefined_init)
    """
    assert mend(workshop, with_own_data(setup)).verdict == "failed"


def test_a_patch_that_drops_what_a_stand_in_replaced_is_not_verified(workshop):
    loading = 'first.load_state_dict(torch.hub.load_state_dict_from_url("https://example.invalid/net.pth"))'
    report = judge_edit(workshop, with_own_data(loading), ("h *= 2", "h = h * 2"), (loading, ""))
    assert (report.verdict, report.reason_code) == ("unverified", "gradients_undecided")


def test_a_patch_that_swaps_two_lowered_sizes_is_not_verified(workshop):
    source = "batch_size = 32\neval_batch_size = 10\n" + with_own_data().replace("), 32,", "), batch_size,")
    patched = source.replace("h *= 2", "h = h * 2").replace("), batch_size,", "), eval_batch_size,")
    files = {"train.py": source, "gradmend.toml": "budget.batch-size = 4"}
    report = mend(workshop, files, patch=projects.diff({"train.py": source}, {"train.py": patched}))
    assert (report.verdict, report.reason_code) == ("unverified", "gradients_undecided")


@pytest.mark.parametrize(
    "error", ['torch.OutOfMemoryError("CUDA out of memory.")', 'RuntimeError("CUDA error: out of memory")']
)
def test_running_out_of_gpu_memory_is_a_verdict_of_its_own(workshop, error):
    report = mend(workshop, with_own_data(batch=f"raise {error}"))
    assert (report.verdict, report.reason_code) == ("failed", "out_of_memory")


def test_a_seed_from_the_clock_is_pinned(workshop):
    setup = "import time\ntorch.manual_seed(int(time.time() * 1000))\nnoise = np.random.RandomState()"
    assert_repaired(mend(workshop, with_own_data(setup, batch="x = x + noise.rand() / 9")))


def test_a_wrong_patch_is_rejected_on_stand_ins_too(workshop):
    report = judge_edit(workshop, with_own_data("first.cuda()"), ("h *= 2", "h = h.detach() * 2"))
    assert (report.verdict, report.reason_code) == ("rejected", "gradients_differ")


def test_checkpoints_get_their_folder_and_do_not_fill_the_disk():
    saving = "torch.save(large, path := f'/media/runs/{step}.pt')\nassert torch.load(path).all()"
    source = training("h = first(x).tanh()\nh *= 2", before="large = torch.ones(1 << 19)", after=saving)
    with Workshop(Sandbox(Limits(disk_mb=64), sandboxed=True)) as workshop:
        assert_repaired(mend(workshop, source), "/media/runs was made", "oldest checkpoints")


def test_a_script_that_only_runs_in_data_parallel_is_asked_for_its_gpu_arguments(workshop):
    report = mend(workshop, with_own_data("print(first.module)"))
    assert report.reason_code == "script_error"
    assert "arguments that you use on a GPU" in report.reason


def test_a_switch_with_a_type_is_not_blamed_on_a_changed_package(workshop):
    setup = 'argparse.ArgumentParser().add_argument("--fast", type=bool, action="store_true")'
    assert "No version of argparse" in mend(workshop, with_own_data(setup)).reason


def test_a_call_that_never_matched_its_definition_is_not_blamed_on_missing_data(workshop):
    setup = 'glob.glob("scans/*.npy")\nclass Net:\n    def __init__(self, side): ...\nNet()'
    report = mend(workshop, with_own_data(setup))
    assert report.reason_code == "script_error" and "fails on any torch" in report.reason


def test_a_report_on_the_gpus_memory_runs_without_one(workshop):
    setup = """
        import nvidia_smi
        nvidia_smi.nvmlInit()
        print("%.1f" % (nvidia_smi.nvmlDeviceGetMemoryInfo(nvidia_smi.nvmlDeviceGetHandleByIndex(0)).used / 1024))
    """
    assert_repaired(mend(workshop, with_own_data(setup)), "`nvidia_smi` was replaced")


def test_a_notebooks_progress_bars_need_no_widgets(workshop):
    setup = "from tqdm import tnrange, tqdm_notebook\nassert [*tnrange(2), *tqdm_notebook([5])] == [0, 1, 5]"
    assert_repaired(mend(workshop, with_own_data(setup)))
