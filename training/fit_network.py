"""Train the network of `core.merge.network` on BSDS500 photos. Needs PyTorch."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from meanshift_cli.imaging.color import to_bands
from meanshift_cli.imaging.network import CENTER, LAYERS, SPREAD
from meanshift_cli.imaging.raster import as_raster
from meanshift_cli.imaging.value_range import choose_range

STEPS, BATCH, CROP, PAIRS = 28_000, 8, 160, 1500


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        widths = [3] + [layer.outputs for layer in LAYERS]
        self.filters = nn.ModuleList(
            nn.Conv2d(inputs, layer.outputs, layer.size, layer.stride, 1)
            for inputs, layer in zip(widths, LAYERS, strict=False)
        )
        self.norms = nn.ModuleList(nn.BatchNorm2d(width) for width in widths[1:-1])
        self.filters[-1].weight.data *= 0.3
        self.filters[-1].bias.data[0] = -2

    def forward(self, x):
        outputs = []
        for number, layer in enumerate(LAYERS):
            if layer.skip is not None:
                x = functional.interpolate(x, scale_factor=2) + outputs[layer.skip]
            x = self.filters[number](x)
            if number < len(self.norms):
                x = functional.relu_(self.norms[number](x))
            outputs.append(x)
        return x

    def export(self):
        """Fold the normalization in, and lay the weights out for `kernels.convolve`."""
        model = {}
        for number, conv in enumerate(self.eval().filters):
            if number < len(self.norms):
                conv = nn.utils.fuse_conv_bn_eval(conv, self.norms[number])
            weights = conv.weight.detach().numpy()
            grouped = weights.reshape(-1, 16, *weights.shape[1:])
            model[f"filters{number}"] = grouped.transpose(0, 3, 4, 2, 1)
            model[f"bias{number}"] = conv.bias.detach().numpy()
        return model


def example(lab, truths, random):
    """Cut a rescaled, mirrored and recolored crop, with its labels at the corners of its cells."""
    side = round(CROP * np.exp(random.uniform(-0.3, 0.45)))
    top, left = (random.integers(length - side + 1) for length in lab.shape[1:])
    crop = lab[None, :, top : top + side, left : left + side]
    crop = functional.interpolate(crop, (CROP, CROP), mode="bicubic")[0]
    corners = np.minimum(np.arange(CROP // 2 + 1) * 2 * side // CROP, side - 1)
    labels = torch.from_numpy(truths[:, top + corners][:, :, left + corners].astype(np.int16))
    if random.random() < 0.5:
        crop, labels = crop.flip(2), labels.flip(2)
    if random.random() < 0.25:
        crop, labels = crop.transpose(1, 2), labels.transpose(1, 2)
    angle = random.uniform(-np.pi, np.pi) if random.random() < 0.25 else random.normal(0, 0.15)
    light, color = np.exp(random.normal(0, 0.2, 2))
    cos, sin = color * (random.random() > 0.2) * np.array([np.cos(angle), np.sin(angle)])
    mix = torch.tensor([[light, 0, 0], [0, cos, -sin], [0, sin, cos]], dtype=torch.float32)
    crop = torch.einsum("ij,jyx->iyx", mix, crop)
    crop[0] += random.normal(0, 0.25)
    return crop, labels


def targets(labels, random):
    """Return the share of annotators with a boundary in each cell, and who join some pairs."""
    first = labels[:, :-1, :-1]
    edge = (
        (first != labels[:, 1:, :-1]) | (first != labels[:, :-1, 1:]) | (first != labels[:, 1:, 1:])
    )
    side = CROP // 2
    a = random.integers(side, size=(2, PAIRS))
    b = a + random.normal(size=(2, PAIRS)) * np.exp(random.uniform(1, 3.5, PAIRS))
    b = side - 1 - np.abs(side - 1 - np.abs(b).astype(int) % (2 * side - 2))
    a, b = (torch.from_numpy(cell[0] * side + cell[1]) for cell in (a, b))
    flat = first.flatten(1)
    return edge.float().mean(0), a, b, (flat[:, a] == flat[:, b]).float().mean(0)


def fit_network(photos, steps=STEPS):
    """Return the trained layers as arrays."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    random = np.random.default_rng(0)
    data = []
    for photo, truths in photos:
        lab = (to_bands(photo, choose_range([as_raster(photo)])) - CENTER) / SPREAD
        data.append((torch.from_numpy(lab).permute(2, 0, 1).contiguous(), truths))
    network = Network().to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 6e-3, steps, pct_start=0.08)
    history = []
    for step in range(1, steps + 1):
        batch = [example(*data[i], random) for i in random.integers(len(data), size=BATCH)]
        crops = torch.stack([crop for crop, _ in batch]).to(memory_format=torch.channels_last)
        wanted = [targets(labels, random) for _, labels in batch]
        edges, a, b, same = map(torch.stack, zip(*wanted, strict=True))
        out = network(crops)
        cells = out.permute(0, 2, 3, 1).reshape(-1, 16)
        offsets = torch.arange(BATCH)[:, None] * (CROP // 2) ** 2
        ends = [cells.index_select(0, (end + offsets).ravel())[:, 1:] for end in (a, b)]
        apart = (ends[0] - ends[1]).square().sum(1).add(1e-4).sqrt()
        cross_entropy = functional.binary_cross_entropy_with_logits
        edge_loss = cross_entropy(out[:, 0], edges, pos_weight=torch.tensor(2.0))
        pair_loss = cross_entropy(3.5 - apart, same.ravel())
        optimizer.zero_grad()
        (2 * edge_loss + pair_loss).backward()
        optimizer.step()
        schedule.step()
        history.append((edge_loss.item(), pair_loss.item()))
        if step % 100 == 0:
            print(f"step {step}: losses {np.mean(history[-100:], axis=0).round(4)}", flush=True)
    return network.export()
