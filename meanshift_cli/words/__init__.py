"""Visual words: clusters of similar patches, and images as the shares of their words.

An image makes this trip, which `api` offers to Python callers:

    working → grid or random_support → vocabulary → bags → levels, groups and search

`grid` cuts square patches and clusters their `descriptors`. `random_support` cuts `windows`, and
clusters the `random_patches` that it finds in them. docs/words.md has the mathematics.
"""
