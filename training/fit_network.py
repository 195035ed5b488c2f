"""Train the network of `meanshift_cli.imaging.network` on BSDS500 photos. Needs PyTorch.

For each 2x2 cell, output 0 learns the share of annotators who drew a boundary through it. The other
outputs learn an embedding, in which a distance gives the share who put two cells in one segment.
The constants were tuned.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from meanshift_cli.imaging.color import to_bands
from meanshift_cli.imaging.network import INPUT_MEAN, INPUT_SCALE, LAYERS
from meanshift_cli.imaging.raster import as_raster
from meanshift_cli.imaging.value_range import choose_range
from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.lanes import WIDTH

Photo = tuple[Array, Array]  # Its pixels, and its (annotator, row, column) labels.

STEPS = 28_000
BATCH = 8  # Crops in a step.
PEAK_LEARNING_RATE = 6e-3
WARM_UP = 0.08  # The share of the steps in which the learning rate rises.
WEIGHT_DECAY = 0.05
REPORT_EVERY = 100  # Steps.
FIRST_OUTPUT_GAIN = 0.3  # The last layer starts small,
FIRST_LOG_ODDS = -2  # and with boundaries as rare.

CROP = 160  # Pixels on a side.
CELLS = CROP // 2  # Cells on a side.
LOG_ZOOM = (-0.3, 0.45)  # The range of the logarithm of a crop's side in the photo, over CROP.
MIRROR_CHANCE = 0.5
TRANSPOSE_CHANCE = 0.25
ANY_HUE_CHANCE = 0.25  # Of turning the hue by any angle,
HUE_DEVIATION = 0.15  # and not by about this many radians.
GRAY_CHANCE = 0.2
LOG_GAIN_DEVIATION = 0.2  # Of the contrast of lightness, and of color.
LIGHTNESS_DEVIATION = 0.25  # In units of INPUT_SCALE.

PAIRS = 1500  # Of cells, in each crop.
LOG_PAIR_DISTANCE = (1, 3.5)  # The range of the logarithm of their typical distance, in cells.
EVEN_DISTANCE = 3.5  # At this distance in the embedding, one segment is as likely as two.
EPSILON = 1e-4  # Keeps the gradient of a distance finite at zero.
BOUNDARY_WEIGHT = 2.0  # Of a boundary against none, in the boundary loss.
BOUNDARY_LOSS_WEIGHT = 2  # Against the pair loss.


class Network(nn.Module):
    """The LAYERS, with batch normalization and ReLU after all but the last."""

    def __init__(self) -> None:
        super().__init__()
        widths = [len(INPUT_MEAN)] + [layer.outputs for layer in LAYERS]
        self.filters = nn.ModuleList(
            nn.Conv2d(inputs, layer.outputs, layer.size, layer.stride, padding=1)
            for inputs, layer in zip(widths[:-1], LAYERS, strict=True)
        )
        self.norms = nn.ModuleList(nn.BatchNorm2d(width) for width in widths[1:-1])
        self.filters[-1].weight.data *= FIRST_OUTPUT_GAIN
        self.filters[-1].bias.data[0] = FIRST_LOG_ODDS

    def forward(self, x: Tensor) -> Tensor:
        """Map (crop, band, row, column) Lab to (crop, output, row / 2, column / 2)."""
        outputs: list[Tensor] = []
        for number, layer in enumerate(LAYERS):
            if layer.skip is not None:
                x = functional.interpolate(x, scale_factor=2) + outputs[layer.skip]
            x = self.filters[number](x)
            if number < len(self.norms):
                x = functional.relu_(self.norms[number](x))
            outputs.append(x)
        return x

    def export(self) -> dict[str, Array]:
        """Fold the normalization in, and lay the weights out as `describe_cells` takes them."""
        self.eval()
        model = {}
        for number, convolution in enumerate(self.filters):
            if number < len(self.norms):
                convolution = nn.utils.fuse_conv_bn_eval(convolution, self.norms[number])
            weights = convolution.weight.detach().numpy()
            # From (output, input, row, column) to (vector of outputs, row, column, input, lane).
            in_vectors = weights.reshape(-1, WIDTH, *weights.shape[1:])
            model[f"filters{number}"] = in_vectors.transpose(0, 3, 4, 2, 1)
            model[f"bias{number}"] = convolution.bias.detach().numpy()
        return model


class Targets(NamedTuple):
    """What the network should say of one crop, or with a first axis more, of a batch.

    Attributes
    ----------
    boundaries : (row, column) tensor
        The share of annotators with a boundary in each cell.
    first_cells, second_cells : (pair,) tensors
        The flat indices of some pairs of cells.
    together : (pair,) tensor
        The share of annotators who put each pair in one segment.
    """

    boundaries: Tensor
    first_cells: Tensor
    second_cells: Tensor
    together: Tensor


def network_input(pixels: Array) -> Tensor:
    """Return a photo as normalized (band, row, column) Lab."""
    lab = to_bands(pixels, choose_range([as_raster(pixels)]))
    return torch.from_numpy((lab - INPUT_MEAN) / INPUT_SCALE).permute(2, 0, 1).contiguous()


def random_crop(lab: Tensor, truths: Array, random: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Cut a rescaled, mirrored and recolored crop, with its labels at the corners of its cells."""
    _, height, width = lab.shape
    side = round(CROP * np.exp(random.uniform(*LOG_ZOOM)))
    top = random.integers(height - side + 1)
    left = random.integers(width - side + 1)
    square = lab[None, :, top : top + side, left : left + side]
    crop = functional.interpolate(square, (CROP, CROP), mode="bicubic")[0]

    corners = np.minimum(np.arange(CELLS + 1) * side // CELLS, side - 1)
    corner_labels = truths[:, top + corners][:, :, left + corners]
    labels = torch.from_numpy(corner_labels.astype(np.int16))

    if random.random() < MIRROR_CHANCE:
        crop, labels = crop.flip(2), labels.flip(2)
    if random.random() < TRANSPOSE_CHANCE:
        crop, labels = crop.transpose(1, 2), labels.transpose(1, 2)
    return recolored(crop, random), labels


def recolored(crop: Tensor, random: np.random.Generator) -> Tensor:
    """Change the hue, the contrast, the saturation and the lightness of a crop."""
    if random.random() < ANY_HUE_CHANCE:
        angle = random.uniform(-np.pi, np.pi)
    else:
        angle = random.normal(0, HUE_DEVIATION)
    contrast, saturation = np.exp(random.normal(0, LOG_GAIN_DEVIATION, 2))
    if random.random() <= GRAY_CHANCE:
        saturation = 0
    cos, sin = saturation * np.cos(angle), saturation * np.sin(angle)
    mix = torch.tensor([[contrast, 0, 0], [0, cos, -sin], [0, sin, cos]], dtype=torch.float32)
    crop = torch.einsum("ij,jyx->iyx", mix, crop)
    crop[0] += random.normal(0, LIGHTNESS_DEVIATION)
    return crop


def draw_targets(labels: Tensor, random: np.random.Generator) -> Targets:
    """Make the targets of a crop from the (annotator, row, column) labels of its cells' corners."""
    top_left, top_right = labels[:, :-1, :-1], labels[:, :-1, 1:]
    bottom_left, bottom_right = labels[:, 1:, :-1], labels[:, 1:, 1:]
    is_boundary = (top_left != bottom_left) | (top_left != top_right) | (top_left != bottom_right)

    first_cells, second_cells = random_pairs(random)
    cell_labels = top_left.flatten(1)
    is_together = cell_labels[:, first_cells] == cell_labels[:, second_cells]
    return Targets(
        boundaries=is_boundary.float().mean(0),
        first_cells=first_cells,
        second_cells=second_cells,
        together=is_together.float().mean(0),
    )


def random_pairs(random: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Return the flat indices of PAIRS pairs of cells, both near and far apart."""
    first = random.integers(CELLS, size=(2, PAIRS))
    directions = random.normal(size=(2, PAIRS))
    distances = np.exp(random.uniform(*LOG_PAIR_DISTANCE, PAIRS))
    second = first + directions * distances

    # Reflect those that fall outside back into the crop.
    last = CELLS - 1
    there_and_back = np.abs(second).astype(int) % (2 * last)
    second = last - np.abs(last - there_and_back)
    first_cells = np.ravel_multi_index(first, (CELLS, CELLS))
    second_cells = np.ravel_multi_index(second, (CELLS, CELLS))
    return torch.from_numpy(first_cells), torch.from_numpy(second_cells)


def random_batch(
    photos: Sequence[tuple[Tensor, Array]], random: np.random.Generator
) -> tuple[Tensor, Targets]:
    """Draw BATCH crops and their targets, from photos that `network_input` has converted."""
    examples = []
    for index in random.integers(len(photos), size=BATCH):
        lab, truths = photos[index]
        examples.append(random_crop(lab, truths, random))
    crops = torch.stack([crop for crop, _ in examples])
    targets = [draw_targets(labels, random) for _, labels in examples]
    stacked = Targets._make(torch.stack(field) for field in zip(*targets, strict=True))
    return crops.to(memory_format=torch.channels_last), stacked


def losses(outputs: Tensor, targets: Targets) -> tuple[Tensor, Tensor]:
    """Return the cross-entropy of a batch's boundaries, and that of its pairs."""
    cells = outputs.permute(0, 2, 3, 1).reshape(-1, outputs.shape[1])
    crop_starts = torch.arange(BATCH)[:, None] * CELLS**2
    first = cells.index_select(0, (crop_starts + targets.first_cells).ravel())[:, 1:]
    second = cells.index_select(0, (crop_starts + targets.second_cells).ravel())[:, 1:]
    distances = (first - second).square().sum(1).add(EPSILON).sqrt()

    cross_entropy = functional.binary_cross_entropy_with_logits
    boundary_weight = torch.tensor(BOUNDARY_WEIGHT)
    boundary_loss = cross_entropy(outputs[:, 0], targets.boundaries, pos_weight=boundary_weight)
    pair_loss = cross_entropy(EVEN_DISTANCE - distances, targets.together.ravel())
    return boundary_loss, pair_loss


def fit_network(photos: Sequence[Photo], steps: int = STEPS) -> dict[str, Array]:
    """Return the trained layers as arrays."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    random = np.random.default_rng(0)
    inputs = [(network_input(pixels), truths) for pixels, truths in photos]
    network = Network().to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, PEAK_LEARNING_RATE, steps, pct_start=WARM_UP
    )

    history = []
    for step in range(1, steps + 1):
        crops, targets = random_batch(inputs, random)
        boundary_loss, pair_loss = losses(network(crops), targets)
        optimizer.zero_grad()
        (BOUNDARY_LOSS_WEIGHT * boundary_loss + pair_loss).backward()
        optimizer.step()
        schedule.step()
        history.append((boundary_loss.item(), pair_loss.item()))
        if step % REPORT_EVERY == 0:
            recent = np.mean(history[-REPORT_EVERY:], axis=0)
            print(f"step {step}: losses {recent.round(4)}", flush=True)
    return network.export()
