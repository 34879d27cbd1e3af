"""Trains torchvision's ResNet-18 from scratch for some CPU seconds, and prints its test error.

python bench/torch_scratch.py FOLDER SECONDS

The folder has the parts train and test. Images are read once, at fewfit's 64 pixels, and neither
that nor the test counts towards the time. One thread does the most for a CPU second.
"""

import math
import sys
import time
from pathlib import Path

import torch
from torchvision import datasets, models
from torchvision.transforms import v2

SIDE, BATCH = 64, 32


def read(folder: Path) -> tuple[torch.Tensor, torch.Tensor]:
    steps = [v2.Resize((SIDE, SIDE)), v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]
    images, labels = zip(*datasets.ImageFolder(str(folder), v2.Compose(steps)), strict=True)
    return torch.stack(images), torch.tensor(labels)


def main() -> None:
    folder, seconds = Path(sys.argv[1]), float(sys.argv[2])
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    (x, y), (test_x, test_y) = read(folder / "train"), read(folder / "test")
    mean, deviation = x.mean((0, 2, 3), keepdim=True), x.std((0, 2, 3), keepdim=True)
    x, test_x = (x - mean) / deviation, (test_x - mean) / deviation
    crop = v2.RandomCrop(SIDE, padding=SIDE // 8, padding_mode="reflect")
    augment = v2.Compose([crop, v2.RandomHorizontalFlip(), v2.RandomVerticalFlip()])
    net = models.resnet18(num_classes=int(y.max()) + 1).to(memory_format=torch.channels_last)
    optimiser = torch.optim.SGD(
        net.parameters(), momentum=0.9, nesterov=True, weight_decay=0.005, fused=True
    )
    start = time.process_time()
    while (done := (time.process_time() - start) / seconds) < 1:
        optimiser.param_groups[0]["lr"] = 0.03 * min(done / 0.05, math.cos(math.pi * done / 2) ** 2)
        rows = torch.randperm(len(y))[:BATCH]
        batch = torch.stack([augment(image) for image in x[rows]])
        logits = net(batch.contiguous(memory_format=torch.channels_last))
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(logits, y[rows], label_smoothing=0.1).backward()
        optimiser.step()
    with torch.no_grad():
        print(float((net.eval()(test_x).argmax(1) != test_y).float().mean()))


if __name__ == "__main__":
    main()
