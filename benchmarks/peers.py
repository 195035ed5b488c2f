"""What a user of each peer would write: python benchmarks/peers.py PEER OUTPUT IMAGE..."""

import sys
from pathlib import Path


def opencv(path, stem):
    import cv2

    cv2.imwrite(f"{stem}.jpg", cv2.pyrMeanShiftFiltering(cv2.imread(path), 8, 20))


def labeller(peer, path, stem):
    import numpy as np
    from PIL import Image

    image = np.array(Image.open(path).convert("RGB"))
    if peer == "edison":
        import pymeanshift

        labels = pymeanshift.segment(image, 8, 8, 50, pymeanshift.SPEEDUP_MEDIUM)[1]
    else:
        from skimage import segmentation

        settings = {
            "felzenszwalb": {"scale": 60, "min_size": 50},
            "slic": {"n_segments": 600},
            "quickshift": {"kernel_size": 3, "max_dist": 10, "ratio": 0.5},
        }
        labels = getattr(segmentation, peer)(image, **settings[peer])
    Image.fromarray(labels.astype(np.int32)).save(f"{stem}.labels.tif")


if __name__ == "__main__":
    peer, output, *paths = sys.argv[1:]
    Path(output).mkdir(exist_ok=True)
    for path in paths:
        stem = Path(output, Path(path).stem)
        opencv(path, stem) if peer == "opencv" else labeller(peer, path, stem)
