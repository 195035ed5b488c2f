import naive_words
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

from meanshift_cli.jit.workers import SERIAL
from meanshift_cli.words.levels import learn_levels, mean_contexts

MEANINGS, SYNONYMS = 8, 3


def meanings(random, images):
    """Shares of meanings, from a few topics."""
    topics = random.dirichlet(np.full(MEANINGS, 2.0), 5)
    return random.dirichlet(np.full(5, 0.5), images) @ topics


def with_synonyms(shares, random):
    """Each image spells each meaning in only one way."""
    spellings = random.integers(SYNONYMS, size=shares.shape)
    return (shares[..., None] * np.eye(SYNONYMS)[spellings]).reshape(len(shares), -1)


def test_contexts_match_the_naive_ones():
    bags = np.random.default_rng(0).dirichlet(np.ones(6), 20)
    rows, shares = mean_contexts(bags)
    assert_allclose(rows, naive_words.contexts(bags), rtol=1e-6)
    assert_allclose(shares, bags.mean(axis=0), rtol=1e-6)


def test_planted_synonyms_merge():
    random = np.random.default_rng(1)
    (level,) = learn_levels(with_synonyms(meanings(random, 1000), random), [MEANINGS], 0, SERIAL)
    assert adjusted_rand_score(np.arange(MEANINGS).repeat(SYNONYMS), level.labels) >= 0.95


def test_words_that_always_appear_together_stay_apart():
    random = np.random.default_rng(2)
    shares = meanings(random, 1000)
    twins = shares[:, [0, 0, 1, 1]]
    bags = np.hstack([twins, with_synonyms(shares[:, 2:], random)])
    (level,) = learn_levels(bags / bags.sum(axis=1, keepdims=True), [MEANINGS + 2], 0, SERIAL)
    planted = np.r_[:4, np.arange(4, MEANINGS + 2).repeat(SYNONYMS)]
    assert adjusted_rand_score(planted, level.labels) == 1


def test_a_level_expands_to_the_mean_bag_below():
    bags = np.random.default_rng(3).dirichlet(np.ones(20), 50)
    for level in learn_levels(bags, [8, 3], 0, SERIAL):
        merged = level.merge(bags)
        assert_allclose(np.bincount(level.labels, level.shares), 1)
        assert_allclose(level.expand(merged).mean(axis=0), bags.mean(axis=0), rtol=1e-6)
        assert_allclose(level.merge(level.expand(merged)), merged)
        bags = merged


def test_a_word_that_no_image_has_gets_a_label_and_no_share():
    bags = np.random.default_rng(4).dirichlet(np.ones(6), 30)
    (level,) = learn_levels(np.c_[bags, np.zeros(30)], [3], 0, SERIAL)
    assert level.count == 3 and level.shares[-1] == 0 and np.isfinite(level.shares).all()


def test_frequent_words_weigh_more_in_a_level():
    bags = np.random.default_rng(5).dirichlet(np.geomspace(0.05, 2, 80), 40)
    (level,) = learn_levels(bags, [5], 0, SERIAL)
    contexts = naive_words.contexts(bags)
    smoothed = 0.999 * contexts + 0.001 * contexts.mean(axis=0)
    assert_array_equal(naive_words.reassigned(smoothed, level.labels, bags.mean(0)), level.labels)
