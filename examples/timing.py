"""What the examples share: a report of how long a gradient takes to compile and to run."""

from statistics import median
from time import perf_counter


class Timed:
    """Wraps a function and times its calls. The first call is the one that compiles."""

    def __init__(self, function):
        self.function = function
        self.seconds = []

    def __call__(self, *args):
        start = perf_counter()
        result = self.function(*args)
        self.seconds.append(perf_counter() - start)
        return result

    def report(self):
        first, *later = self.seconds
        each = median(later)
        print(
            f"  compiled in {first - each:.2f} s,"
            f" then {len(later):,} gradients at {each * 1e6:,.0f} us each"
        )
