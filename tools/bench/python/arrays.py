# SPDX-License-Identifier: GPL-2.0-or-later
"""k-means in numpy: temporaries of a few megabytes, and some small ones."""

import numpy


def step(points: numpy.ndarray, centres: numpy.ndarray) -> numpy.ndarray:
    distances = numpy.stack([((points - centre) ** 2).sum(axis=1) for centre in centres])
    nearest = distances.argmin(axis=0)
    return numpy.array([points[nearest == i].mean(axis=0) for i in range(len(centres))])


def main() -> None:
    points = numpy.random.default_rng(1).random((20000, 16))
    centres = points[:20]
    for _ in range(300):
        centres = step(points, centres)


main()
