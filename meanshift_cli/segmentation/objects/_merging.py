"""Join the pair of regions least likely to have a boundary between them, until none is left.

Two structures keep each join cheap.

Half-edges list each region's boundaries. Half-edge 2 pair + side belongs to region
pairs[pair, side], so that `half ^ 1` is the one that faces it. `heads` has each region's first
half-edge, and `links` has the next after each, until NONE.

A tournament finds the lowest score. Its second half lists the pairs. Entry i of its first half is
whichever of entries 2 i and 2 i + 1 has the lower score, so that entry 1 is the lowest of all.
"""

import numpy as np

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.helpers import helper
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import WIDTH, load, local, peek, poke, store, total, where
from meanshift_cli.segmentation.objects._cues import AREA, LENGTH, PERIMETER, REGION_COLUMNS
from meanshift_cli.segmentation.objects._features import N_FEATURES, describe_pair

N_HIDDEN = 2 * WIDTH  # Units in the hidden layer of the score.
CERTAIN = 30.0  # The limit of a score, which is the log-odds of a boundary.
GONE = np.inf  # The score of a pair that has been joined, or added to another.
NONE = -1
LOGGED_NODES = 2  # A row of the log has a pair's two nodes, and then its features.


@helper
def _score(features: Array, hidden: Array, first_layer: Array, second_layer: Array) -> float:
    """Run the two-layer network on a pair's features. `hidden` is scratch space."""
    for unit in range(0, N_HIDDEN, WIDTH):
        sums = load(first_layer, N_FEATURES * N_HIDDEN + unit)
        for feature in range(N_FEATURES):
            sums += load(first_layer, feature * N_HIDDEN + unit) * peek(features, feature)
        store(hidden, unit, where(sums > 0, sums, 0))
    products = load(hidden, 0) * load(second_layer, 0)
    products += load(hidden, WIDTH) * load(second_layer, WIDTH)
    log_odds = total(products) + peek(second_layer, N_HIDDEN)
    if log_odds != log_odds:  # NaN would spoil the tournament.
        return CERTAIN
    return float(min(max(log_odds, -CERTAIN), CERTAIN))


@helper
def _set_score(scores: Array, tournament: Array, pair: int, score: float) -> None:
    """Change a pair's score, and replay the matches that it is in."""
    scores[pair] = score
    match = (len(scores) + pair) >> 1
    while match:
        a, b = peek(tournament, 2 * match), peek(tournament, 2 * match + 1)
        tournament[match] = b if peek(scores, b) < peek(scores, a) else a
        match >>= 1


@helper
def _join(
    pair: int,
    regions: Array,
    boundaries: Array,
    pairs: Array,
    heads: Array,
    links: Array,
    pair_with: Array,
    scores: Array,
    tournament: Array,
) -> None:
    """Add the second region of a pair to the first, which takes over its boundaries.

    `pair_with` gets the first region's pair with each of its neighbors.
    """
    kept, absorbed = peek(pairs, 2 * pair), peek(pairs, 2 * pair + 1)
    for column in range(0, REGION_COLUMNS, WIDTH):
        at = kept * REGION_COLUMNS + column
        store(regions, at, load(regions, at) + load(regions, absorbed * REGION_COLUMNS + column))
    regions[kept, PERIMETER] -= 2 * boundaries[pair, LENGTH]
    _set_score(scores, tournament, pair, GONE)

    # Make one list of the two, with one half-edge for each neighbor.
    head = NONE
    for half in (heads[kept], heads[absorbed]):
        while half != NONE:
            following = links[half]
            own = half >> 1
            if scores[own] != GONE:
                neighbor = peek(pairs, half ^ 1)
                twin = pair_with[neighbor]
                if twin == NONE:
                    pair_with[neighbor] = own
                    poke(pairs, half, kept)
                    links[half] = head
                    head = half
                else:  # A neighbor of both regions, whose two boundaries become one.
                    sums = load(boundaries, twin * WIDTH) + load(boundaries, own * WIDTH)
                    store(boundaries, twin * WIDTH, sums)
                    _set_score(scores, tournament, own, GONE)
            half = following
    heads[kept] = head


@kernel
def merge_all(
    regions: Array,
    boundaries: Array,
    pairs: Array,
    first_layer: Array,
    second_layer: Array,
    nodes: Array,
    heads: Array,
    links: Array,
    pair_with: Array,
    scores: Array,
    tournament: Array,
    children: Array,
    log_odds: Array,
    log: Array,
) -> int:
    """Build the tree, and return the number of joins.

    Each node is visited once, and the pairs of its region are scored. The leaves come first, and
    every later node is made by joining the pair with the lowest score.

    Parameters
    ----------
    regions, boundaries, pairs : arrays
        Those of a `CueGraph`, which the joins overwrite.
    first_layer, second_layer : (N_FEATURES + 1, N_HIDDEN) and (N_HIDDEN + 1,) float32 arrays
        The weights of the score. The last row of each is its bias.
    nodes : (region,) int array
        The tree's node for each region, which starts as its own number.
    heads, links : (region,) and (2 * pair,) int arrays
        Room for the lists of half-edges. `heads` starts as NONE.
    pair_with : (region,) int array
        Scratch space, which starts as NONE.
    scores, tournament : (pair,) float and (2 * pair,) int arrays
        For at least two pairs. `scores` starts as GONE, and the tournament with its second half.
    children, log_odds : (region, 2) int and (region,) float arrays
        These get the two nodes and the score of each join.
    log : (row, LOGGED_NODES + N_FEATURES) float32 array
        Until it is full, this gets a row each time that the network scores a pair.
    """
    features = local(N_FEATURES // WIDTH + 1, np.float32)
    gaps = local(1, np.float32)
    hidden = local(N_HIDDEN // WIDTH, np.float32)
    for half in range(2 * len(pairs)):
        owner = peek(pairs, half)
        links[half] = heads[owner]
        heads[owner] = half
    for match in range(len(scores) - 1, 0, -1):
        tournament[match] = tournament[2 * match]

    n_leaves = len(regions) - 1
    n_joins = 0
    n_logged = 0
    for node in range(1, 2 * n_leaves):
        is_leaf = node <= n_leaves
        if is_leaf:
            region = node
        else:
            best = tournament[1]
            if scores[best] == GONE:  # No-data keeps the rest apart.
                break
            region = pairs[best, 0]
            children[n_joins, 0] = nodes[region]
            children[n_joins, 1] = nodes[pairs[best, 1]]
            log_odds[n_joins] = scores[best]
            n_joins += 1
            nodes[region] = node
            _join(best, regions, boundaries, pairs, heads, links, pair_with, scores, tournament)

        half = heads[region]
        while half != NONE:
            pair = half >> 1
            neighbor = peek(pairs, half ^ 1)
            half = links[half]
            pair_with[neighbor] = NONE  # Ready for the next join.
            if is_leaf and neighbor < region:  # That leaf has scored this pair.
                continue
            if regions[region, AREA] == 0 or regions[neighbor, AREA] == 0:
                score = -CERTAIN  # A region too small to show at the working size joins first,
            elif boundaries[pair, LENGTH] == 0:
                score = CERTAIN  # and a boundary too short to show there goes last.
            else:
                describe_pair(regions, region, neighbor, boundaries, pair, features, gaps)
                score = _score(features, hidden, first_layer, second_layer)
                if n_logged < len(log):
                    log[n_logged, 0] = nodes[region]
                    log[n_logged, 1] = nodes[neighbor]
                    for feature in range(N_FEATURES):
                        log[n_logged, LOGGED_NODES + feature] = features[feature]
                    n_logged += 1
            _set_score(scores, tournament, pair, score)
    return n_joins
