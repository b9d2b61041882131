"""What a launch found in sparse memory, and what it left there. `native/memory/sparse.h` has the same record."""

import numpy as np
from numpy.typing import NDArray

PAGE_BYTES = 32
PAGE = np.dtype(
    [
        ("address", "<i8"),
        ("first", "u1", PAGE_BYTES),
        ("last", "u1", PAGE_BYTES),
        ("has_first", "u1", PAGE_BYTES // 8),
        ("has_last", "u1", PAGE_BYTES // 8),
    ]
)
"""A byte has a first value if it was read before anything wrote it, and a last one if it was touched at all."""
Pages = NDArray[np.void]


def flags(masks: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Returns the bits of `has_first` or `has_last`, with one flag for each byte."""
    return np.unpackbits(masks, axis=-1, bitorder="little").astype(bool)


def moved(pages: Pages, distance: int) -> Pages:
    copy = pages.copy()
    copy["address"] += distance
    return copy


def at_addresses(pages: Pages, addresses: NDArray[np.int64]) -> Pages:
    """Returns a page for each of the sorted addresses, which include those of `pages`. The others are untouched."""
    spread = np.zeros(len(addresses), PAGE)
    spread[np.searchsorted(addresses, pages["address"])] = pages
    spread["address"] = addresses
    return spread


def as_pages(first: bytes, last: bytes) -> Pages:
    """Describes ordinary memory, from address 0, by its bytes before and after a launch."""
    count = -(-len(last) // PAGE_BYTES)
    pages = np.zeros(count, PAGE)
    pages["address"] = np.arange(count) * PAGE_BYTES
    for field, data in (("first", first), ("last", last)):
        pages[field] = np.frombuffer(data.ljust(count * PAGE_BYTES, b"\0"), np.uint8).reshape(count, PAGE_BYTES)
        pages[f"has_{field}"] = 0xFF
    return pages
