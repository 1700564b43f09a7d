"""What the reference must cover."""

import dataclasses
import re
import sys

import plaingrad as pg
from plaingrad.reports.checking.verdicts import GradientCheck
from plaingrad.reports.explaining.explanations import Explanation


def public_names():
    """Each object by the name that a user writes."""
    modules = {"pg": pg, "nn": pg.nn, "optim": pg.optim, "bayes": pg.bayes, "bridges": pg.bridges}
    return {
        f"{at}.{x}": getattr(module, x) for at, module in modules.items() for x in module.__all__
    }


def report_classes():
    """The two reports, and the dataclasses that their fields hold."""
    found = [GradientCheck, Explanation]
    for kind in found:
        for name in re.findall(r"\w+", " ".join(x.type for x in dataclasses.fields(kind))):
            inner = getattr(sys.modules[kind.__module__], name, None)
            if dataclasses.is_dataclass(inner) and inner not in found:
                found.append(inner)
    return found
