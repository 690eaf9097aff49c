"""With default settings, the reported errors cover the truth. KNOWN_ANSWERS=500 runs the full check."""

import math
import os

from known_answers import outcomes, totals

PROBLEMS = int(os.environ.get("KNOWN_ANSWERS", "40"))
FULL_CHECK = 500


def by_chance(tries, share):
    """The count that a binomial law stays within, with probability 0.999."""
    below = 0
    for count in range(tries):
        ways = math.log(math.comb(tries, count))
        below += math.exp(ways + count * math.log(share) + (tries - count) * math.log1p(-share))
        if below >= 0.999:
            return count
    return tries


def listed(found):
    return "\n".join(map(str, found))


def with_decks(found):
    return "\n".join([listed(found), *dict.fromkeys(outcome.problem.deck for outcome in found)])


def test_reported_errors_cover_known_answers():
    found = list(outcomes(range(PROBLEMS)))
    print(totals(found))
    failed = [outcome for outcome in found if outcome.failure]
    assert not failed, with_decks(failed)

    withheld = [outcome for outcome in found if outcome.z is None]
    given = [outcome for outcome in found if outcome.z is not None]
    missed = [outcome for outcome in given if abs(outcome.z) > 2]
    far = [outcome for outcome in given if abs(outcome.z) > 6]
    assert not far, with_decks(far)
    if PROBLEMS >= FULL_CHECK:
        assert len(missed) <= 0.07 * len(given), listed(missed)
        assert len(withheld) < 0.03 * len(found), listed(withheld)
    else:
        assert len(missed) <= by_chance(len(given), 0.07), listed(missed)
        assert len(withheld) <= by_chance(len(found), 0.03), listed(withheld)
