"""Loops over label maps that make other label maps and pictures."""

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import WIDTH, bits, load, lowest_bit, peek, poke


@kernel
def draw_boundaries(labels: Array, line: int, picture: Array) -> None:
    """Draw yellow on one side of each boundary and a shadow on the other, each `line` wide.

    `labels` has a margin of `line` around the RGB `picture`, and 16 more columns on the right.
    Pixels of label 0 become a gray checkerboard.
    """
    height, width, _ = picture.shape
    stride = labels.shape[1]
    for row in range(height):
        for start in range(0, width, WIDTH):
            at = (row + line) * stride + line + start
            own, present = load(labels, at), (1 << min(WIDTH, width - start)) - 1
            empty, bright, dark = bits(own == 0), 0, 0
            for k in range(1, line + 1):
                bright |= bits(
                    (own != load(labels, at + k)) | (own != load(labels, at + k * stride))
                )
                dark |= bits((own != load(labels, at - k)) | (own != load(labels, at - k * stride)))
            marked = (empty | bright | dark) & present
            while marked:
                lane = lowest_bit(marked)
                marked &= marked - 1
                to = (row * width + start + lane) * 3
                for channel in range(3):
                    value = int(peek(picture, to + channel))
                    if empty >> lane & 1:
                        value = 112 + 32 * ((row >> 3 ^ (start + lane) >> 3) & 1)
                    elif bright >> lane & 1:
                        value = (value + 3 * (255, 235, 70)[channel]) >> 2
                    else:
                        value = value * 9 >> 4
                    poke(picture, to + channel, value)


@kernel
def mix_colors(labels: Array, colors: Array, kept: int, picture: Array) -> None:
    """Keep `kept` 256ths of each pixel of an RGB picture, and add its label's color."""
    for at in range(labels.size):
        for channel in range(3):
            color = peek(colors, 3 * peek(labels, at) + channel)
            poke(picture, 3 * at + channel, (peek(picture, 3 * at + channel) * kept >> 8) + color)
