"""Loops that draw a label map onto a picture."""

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import WIDTH, bits, load, lowest_bit, peek, poke

CHANNELS = 3
LINE_COLOR = (255, 235, 70)  # Yellow. With its shadow, it shows on any ground.
SHADOW_SIXTEENTHS = 9  # How much of the picture's brightness a shadow leaves.

CHECKER_SHIFT = 3  # The squares of the checkerboard are 2^3 pixels wide.
CHECKER_GRAY = 112  # Of the dark squares.
CHECKER_CONTRAST = 32  # What the light squares add to that.


@kernel
def draw_boundaries(labels: Array, line: int, picture: Array) -> None:
    """Draw a line above and left of each boundary, and a shadow on its other side.

    Parameters
    ----------
    labels : (row, column) integer array
        With a margin of `line` around the picture, and WIDTH more columns on the right. Pixels of
        label 0 become a gray checkerboard.
    line : int
        The width of the line, and of the shadow, in pixels.
    picture : (row, column, 3) uint8 array
        Changed in place.
    """
    height, width, _ = picture.shape
    stride = labels.shape[1]
    for row in range(height):
        for start in range(0, width, WIDTH):
            # Sort a vector of pixels into sets, each an integer with one bit for a pixel.
            at = (row + line) * stride + line + start
            own = load(labels, at)
            in_picture = (1 << min(WIDTH, width - start)) - 1
            unlabeled = bits(own == 0)
            on_line = 0
            in_shadow = 0
            for distance in range(1, line + 1):
                right = load(labels, at + distance)
                below = load(labels, at + distance * stride)
                on_line |= bits((own != right) | (own != below))
                left = load(labels, at - distance)
                above = load(labels, at - distance * stride)
                in_shadow |= bits((own != left) | (own != above))

            # Most pixels stay as they are, so visit only the others.
            to_paint = (unlabeled | on_line | in_shadow) & in_picture
            while to_paint:
                lane = lowest_bit(to_paint)
                to_paint &= to_paint - 1  # Clears that bit.
                column = start + lane
                target = (row * width + column) * CHANNELS
                for channel in range(CHANNELS):
                    value = int(peek(picture, target + channel))
                    if (unlabeled >> lane) & 1:
                        parity = ((row >> CHECKER_SHIFT) ^ (column >> CHECKER_SHIFT)) & 1
                        value = CHECKER_GRAY + CHECKER_CONTRAST * parity
                    elif (on_line >> lane) & 1:
                        value = (value + 3 * LINE_COLOR[channel]) >> 2  # Three quarters opaque.
                    else:
                        value = (value * SHADOW_SIXTEENTHS) >> 4
                    poke(picture, target + channel, value)


@kernel
def mix_colors(labels: Array, colors: Array, kept: int, picture: Array) -> None:
    """Dim each pixel of a picture, and add its label's color.

    Parameters
    ----------
    labels : (row, column) integer array
    colors : (label, 3) uint8 array
        Already dimmed, so that no sum is over 255.
    kept : int
        How many 256ths of the picture's brightness remain.
    picture : (row, column, 3) uint8 array
        Changed in place.
    """
    for pixel in range(labels.size):
        for channel in range(CHANNELS):
            color = peek(colors, CHANNELS * peek(labels, pixel) + channel)
            at = CHANNELS * pixel + channel
            dimmed = (peek(picture, at) * kept) >> 8
            poke(picture, at, dimmed + color)
