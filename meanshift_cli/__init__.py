"""Segment and cluster images by mean shift and information k-means.

There is one function per command. Each is imported on first use, so that start-up stays quick.
"""

from importlib import import_module
from types import MappingProxyType
from typing import Any

from meanshift_cli.errors import MeanshiftError

__version__ = "0.1.0"

_HOMES = MappingProxyType(
    {
        "segment": "meanshift_cli.segmentation.api",
        "infokmeans": "meanshift_cli.clustering.kmeans.api",
        "modes": "meanshift_cli.clustering.points.api",
        "patches": "meanshift_cli.words.api",
        "bag": "meanshift_cli.words.api",
        "search": "meanshift_cli.words.api",
    }
)
__all__ = ["MeanshiftError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
