"""Join the pair of regions least likely to have a boundary between them, until none is left."""

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.helpers import helper
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import WIDTH, load, local, peek, store, total, where
from meanshift_cli.segmentation.objects._cues import (
    AREA,
    FEATURES,
    PERIMETER,
    REGION_SIZE,
    describe_pair,
)

HIDDEN = 32
CERTAIN = 30.0  # Log-odds for pairs that the working size cannot show.
NODE, HEAD, SEEN = range(3)  # Per region: its tree node, its first half-edge, a scratch mark.


@helper
def _score(features: Array, hidden: Array, first: Array, second: Array) -> float:
    """Run the two-layer network. The last row of each layer is its bias."""
    for at in range(0, HIDDEN, WIDTH):
        sums = load(first, FEATURES * HIDDEN + at)
        for feature in range(FEATURES):
            sums += load(first, feature * HIDDEN + at) * peek(features, feature)
        store(hidden, at, where(sums > 0, sums, 0))
    sums = load(hidden, 0) * load(second, 0) + load(hidden, WIDTH) * load(second, WIDTH)
    return float(min(max(total(sums) + peek(second, HIDDEN), -CERTAIN), CERTAIN))


@helper
def _set_score(scores: Array, best: Array, pair: int, score: float) -> None:
    """Update the tournament `best`, whose second half lists the pairs and whose entry 1 wins."""
    scores[pair] = score
    at = (len(scores) + pair) >> 1
    while at:
        a, b = peek(best, 2 * at), peek(best, 2 * at + 1)
        best[at] = b if peek(scores, b) < peek(scores, a) else a
        at >>= 1


@kernel
def merge_all(
    regions: Array,
    boundaries: Array,
    ends: Array,
    first: Array,
    second: Array,
    state: Array,
    links: Array,
    scores: Array,
    best: Array,
    merges: Array,
    log: Array,
) -> int:
    """Fill `merges` with (node, node, log-odds) rows, and return their number.

    Regions are nodes 1 to n, and merge i makes node n + 1 + i. Half-edge 2 * pair + side is in the
    list of region ends[pair, side], threaded through `links`. `scores` starts infinite. Until it is
    full, `log` gets (node, node, features...) for every pair that is scored, for fitting.
    """
    features = local(FEATURES // WIDTH + 1, np.float32)
    hidden = local(HIDDEN // WIDTH, np.float32)
    count, done, logged = len(regions), 0, 0
    for region in range(count):
        state[region, NODE], state[region, HEAD], state[region, SEEN] = region, -1, -1
    for half in range(2 * len(ends)):
        links[half], state[peek(ends, half), HEAD] = state[peek(ends, half), HEAD], half
    for at in range(len(scores) - 1, 0, -1):
        best[at] = best[2 * at]
    a = 0
    while True:
        # Score the pairs of one region: each in turn at first, and then each newly joined one.
        if a < count - 1 and not done:
            a += 1
        half, fresh = state[a, HEAD], not done
        while half >= 0:
            pair, b = half >> 1, peek(ends, half ^ 1)
            state[b, SEEN], half = -1, links[half]
            if fresh and b < a:
                continue
            score = -CERTAIN
            if regions[a, AREA] and regions[b, AREA]:
                score = CERTAIN
                if boundaries[pair, 0]:
                    describe_pair(regions, a, b, boundaries, pair, features)
                    score = _score(features, hidden, first, second)
                    if logged < len(log):
                        log[logged, 0], log[logged, 1] = state[a, NODE], state[b, NODE]
                        for feature in range(FEATURES):
                            log[logged, 2 + feature] = features[feature]
                        logged += 1
            _set_score(scores, best, pair, score if score == score else CERTAIN)
        if fresh and a < count - 1:
            continue

        pair = best[1]
        if scores[pair] == np.inf:
            return done
        a, b = ends[pair, 0], ends[pair, 1]
        merges[done, 0], merges[done, 1] = state[a, NODE], state[b, NODE]
        merges[done, 2], state[a, NODE] = scores[pair], count + done
        done += 1
        for at in range(0, REGION_SIZE, WIDTH):
            both = load(regions, a * REGION_SIZE + at) + load(regions, b * REGION_SIZE + at)
            store(regions, a * REGION_SIZE + at, both)
        regions[a, PERIMETER] -= 2 * boundaries[pair, 0]
        _set_score(scores, best, pair, np.inf)
        head = -1
        for half in (state[a, HEAD], state[b, HEAD]):
            while half >= 0:
                pair, other, following = half >> 1, peek(ends, half ^ 1), links[half]
                twin = state[other, SEEN]
                if scores[pair] != np.inf and twin >= 0:  # A neighbor of both.
                    both = load(boundaries, twin * WIDTH) + load(boundaries, pair * WIDTH)
                    store(boundaries, twin * WIDTH, both)
                    _set_score(scores, best, pair, np.inf)
                elif scores[pair] != np.inf:
                    state[other, SEEN], ends[pair, half & 1] = pair, a
                    links[half], head = head, half
                half = following
        state[a, HEAD] = head
