"""Independent random number streams derived from one seed."""

from zlib import crc32

import numpy as np

Seed = int | tuple[int, ...]


def create_generator(purpose: str, seed: Seed, index: int = 0) -> np.random.Generator:
    """Create the generator of one random stream.

    Separate streams keep a subject's identity independent of their trajectory.

    Parameters
    ----------
    purpose : str
        Name of the stream.
    seed : int or tuple of int
        Non-negative seed.
    index : int
        Substream, such as the index of a subject.

    Returns
    -------
    numpy.random.Generator
    """
    entropy = seed if isinstance(seed, tuple) else (seed,)
    return np.random.default_rng([crc32(purpose.encode()), index, len(entropy), *entropy])
