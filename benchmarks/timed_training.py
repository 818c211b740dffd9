"""The training script that `traced_step.py` measures. Its last line of output holds the figures.

python timed_training.py MODEL BATCH STEPS [anomaly]
"""

import importlib
import json
import re
import statistics
import sys
import time
from pathlib import Path

import torch
from torch import nn

WARM_UP_STEPS = 2


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def build(name, batch):
    if name == "mlp":
        model = nn.Sequential(nn.Linear(32, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10))
        return model, torch.optim.Adam(model.parameters()), torch.randn(batch, 32)
    model = importlib.import_module("torchvision.models").get_model(name, num_classes=10)
    return model, torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9), torch.randn(batch, 3, 224, 224)


def main(name, batch, steps, mode=""):
    torch.autograd.set_detect_anomaly(mode == "anomaly")
    for library in ("torch._dynamo", *(("torchvision",) if name != "mlp" else ())):  # the optimizer imports the first
        importlib.import_module(library)
    at_rest = megabytes("VmRSS")
    model, optimizer, inputs = build(name, int(batch))
    labels, criterion = torch.randint(10, (int(batch),)), nn.CrossEntropyLoss()
    seconds = []
    for _ in range(WARM_UP_STEPS + int(steps)):
        start = time.process_time()
        optimizer.zero_grad()
        loss = criterion(model(inputs), labels)
        loss.backward()
        optimizer.step()
        loss.item()
        seconds.append(time.process_time() - start)
    print(json.dumps({"seconds": statistics.mean(seconds[WARM_UP_STEPS:]), "megabytes": megabytes("VmHWM") - at_rest}))


if __name__ == "__main__":
    main(*sys.argv[1:])
