import textwrap

from tests.scripts import added_lines, judge_edit, mend

# Torch 2.14 keeps the buffers' version counters across the broadcast. Without that it is the DDP of torch 2.6.
OLDER_DDP = "torch.autograd._unsafe_preserve_version_counter = lambda tensors: contextlib.nullcontext()"
TWICE = "(model(x) - y).pow(2).mean() + (model(-x) + y).pow(2).mean()"


def ddp(before="", prepare="", loss=TWICE, backward="loss.backward()"):
    return textwrap.dedent(f"""\
        import contextlib
        import torch
        import torch.distributed as dist
        from torch import nn
        from torch.nn.parallel import DistributedDataParallel as DDP
        from torch.utils.data import DataLoader, DistributedSampler, TensorDataset
        {before}

        def main(rank, ranks):
            dist.init_process_group("nccl", init_method="tcp://trainer.invalid:23456", rank=rank, world_size=ranks)
            net = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Tanh(), nn.Linear(8, 1))
            {prepare}
            model = DDP(net, device_ids=[rank], output_device=rank)
            optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
            inputs = torch.randn(480, 4)
            data = TensorDataset(inputs, inputs[:, :1] - inputs[:, 1:2])
            for x, y in DataLoader(data, 16, sampler=DistributedSampler(data)):
                loss = {loss}
                optimizer.zero_grad()
                {backward}
                optimizer.step()
            dist.barrier(device_ids=[rank])
            losses = [torch.zeros(()) for _ in range(ranks)]
            dist.all_gather(losses, loss.detach(), group=dist.new_group(list(range(ranks)), backend="nccl"))
            assert losses[-1] == losses[0] == loss
            dist.destroy_process_group()

        torch.multiprocessing.spawn(main, args=(4,), nprocs=4)
    """)


def test_four_ranks_run_as_one_and_todays_broadcast_does_no_harm(workshop):
    report = mend(workshop, ddp())
    assert report.verdict == "clean", report.reason
    assert any("rank 0 of 1" in each for each in report.substitutions)


def test_the_broadcast_that_overwrites_batch_norm_is_switched_off(workshop):
    report = mend(workshop, ddp(OLDER_DDP))
    assert report.verdict == "verified", report.reason
    assert added_lines(report.patch) == [
        "model = DDP(net, device_ids=[rank], output_device=rank, broadcast_buffers=False)"
    ]
    (hazard,) = report.hazards
    assert "DDP(net" in hazard.written.source and "rank 0's" in hazard.explanation


def test_buffers_that_could_drift_between_ranks_leave_a_doubt(workshop):
    report = mend(workshop, ddp(OLDER_DDP, prepare="net.register_buffer('queue', torch.randn(3))"))
    assert report.verdict == "unverified" and "drift apart" in report.reason
    assert "broadcast_buffers=False" in report.candidate


def test_sync_batch_norm_has_no_such_fault(workshop):
    report = mend(workshop, ddp(OLDER_DDP, prepare="net = nn.SyncBatchNorm.convert_sync_batchnorm(net)"))
    assert report.verdict == "clean", report.reason


def test_a_patch_that_goes_round_the_wrapper_is_rejected(workshop):
    """With one rank its gradients are the same. With more, each rank would train a model of its own."""
    report = judge_edit(workshop, ddp(OLDER_DDP), (TWICE, TWICE.replace("model(", "net(")))
    assert report.verdict == "rejected" and "no longer averages" in report.reason


def test_data_parallel_calls_its_module(workshop):
    source = ddp(
        loss="(model(x) - y).pow(2).mean() + nn.parallel.data_parallel(net, x, [0, 1]).sigmoid().mul_(0).sum()"
    )
    report = mend(workshop, source.replace("DDP(net, device_ids=[rank]", "nn.DataParallel(net, device_ids=[0, 1]"))
    assert report.verdict == "verified", report.reason
    assert any("DataParallel" in each for each in report.substitutions)
