"""Random choices that are recorded, so that a program can be drawn again with simpler ones."""

import os
import random
import sys
from collections import Counter

_USUAL = "0:60" if "QOPS_FULL_TESTS" in os.environ else "0:15"
_FIRST, _COUNT = map(int, os.environ.get("QOPS_SEEDS", _USUAL).split(":"))
#: Those that the tests draw from.
SEEDS = range(_FIRST, _FIRST + _COUNT)


class Chooser:
    """Each choice is a number, of which 0 is the simplest.

    Given `choices`, it repeats them, and takes 0 for any that they lack. A choice is known by the
    code that asks for it, so changing one leaves most others with their meaning.
    """

    def __init__(self, seed, choices=None):
        self.choices = {}
        self._random, self._given, self._times = random.Random(seed), choices, Counter()

    def pick(self, *options):
        return options[self._record(self._random.randrange(len(options)), len(options) - 1)]

    def chance(self, probability):
        if probability in (0, 1):
            return bool(probability)
        return bool(self._record(int(self._random.random() < probability), 1))

    def between(self, low, high):
        return low + self._record(self._random.randint(0, high - low), high - low)

    def _record(self, drawn, most):
        asker = sys._getframe(2)
        place = tuple((frame.f_code.co_name, frame.f_lasti) for frame in (asker, asker.f_back))
        self._times[place] += 1
        key = place, self._times[place]
        choice = drawn if self._given is None else min(self._given.get(key, 0), most)
        self.choices[key] = choice
        return choice
