"""A Bloom filter of 64-bit hashes, as an array of bytes. It supports membership queries, but not enumeration."""

import numpy as np

from workbench.core.arrays import Array

# These give about 2 false positives in 100 million queries. Stored filters depend on `_PROBE_COUNT`.
_BYTES_PER_HASH = 5
_PROBE_COUNT = 16
_MIN_BYTES = 64


def build_filter(hashes: Array) -> Array:
    """Return a filter that contains `hashes`. It has no bytes if `hashes` is empty."""
    if not len(hashes):
        return np.zeros(0, np.uint8)
    bits = np.zeros(8 * (_MIN_BYTES + _BYTES_PER_HASH * len(hashes)), bool)
    for probe in range(_PROBE_COUNT):
        bits[_compute_bit_indices(hashes, probe, len(bits))] = True
    return np.packbits(bits)


def query_filter(bloom_filter: Array, hashes: Array) -> Array:
    """Return whether `bloom_filter` contains each of `hashes`."""
    mask = np.zeros(len(hashes), bool)
    if not len(bloom_filter):
        return mask
    bits = np.unpackbits(bloom_filter).view(bool)
    candidates = np.arange(len(hashes))
    for probe in range(_PROBE_COUNT):
        candidates = candidates[bits[_compute_bit_indices(hashes[candidates], probe, len(bits))]]
    mask[candidates] = True
    return mask


def mix_bits(bits: Array) -> Array:
    """Apply the finalizer of SplitMix64 to the unsigned 64-bit integers `bits`."""
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ (bits >> 31))


def _compute_bit_indices(hashes: Array, probe: int, bit_count: int) -> Array:
    """Return the index, in a filter of `bit_count` bits, that hash function number `probe` gives each of `hashes`."""
    return mix_bits(hashes + probe) % bit_count
