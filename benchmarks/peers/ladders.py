"""The search for a peer's cheapest resolution in space and time."""

from collections.abc import Callable, Iterator


def rungs(first: int, last: int) -> list[int]:
    """Four to an octave: 8, 10, 12, 14, 16, 20 and so on. From 16 up they are multiples of 4."""
    return [n for k in range(last.bit_length()) for m in (4, 5, 6, 7) if first <= (n := m << k) <= last]


def frontier(
    sizes: list[int], steps: list[int], suffices: Callable[[int, int], bool]
) -> Iterator[tuple[int, int]]:
    """Each size, from the finest down, with the fewest steps that suffice for it.

    It goes by errors alone, so a busy machine finds the same. Errors in space and time may cancel, so a
    coarser size is tried from half as many steps to twice as many. Two sizes in a row that fail end it."""
    failures = 0
    window = steps
    for size in reversed(sizes):
        fewest = next((count for count in window if suffices(size, count)), None)
        if fewest is not None:
            failures = 0
            window = [count for count in steps if fewest / 2 <= count <= 2 * fewest]
            yield size, fewest
        elif (failures := failures + 1) == 2:
            return
