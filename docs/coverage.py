"""Writes coverage.md from the library's registry. Run it with `python docs/coverage.py`."""

import cmath
import importlib.util
import inspect
import math
import pkgutil
import textwrap
from pathlib import Path

import numpy as np
from scipy import stats

from plaingrad.library import registry
from plaingrad.library import scipy as extensions
from plaingrad.library.extensions import load_extensions
from plaingrad.library.scipy.stats import families

# No derivative could pass through these, as they neither take numbers nor give any that vary.
BY_NATURE = {
    "files and raw bytes": """
        byteswap ctypes data dump dumps from_dlpack frombuffer fromfile fromregex fromstring
        genfromtxt load loadtxt save savetxt savez savez_compressed tobytes tofile""",
    "text": """
        array2string array_repr array_str base_repr binary_repr format_float_positional
        format_float_scientific""",
    "dates": "busday_count busday_offset datetime_as_string datetime_data is_busday isnat",
    "dtypes": """
        can_cast common_type isdtype issubdtype min_scalar_type mintypecode promote_types
        typename""",
    "memory": "base may_share_memory setflags shares_memory",
    "settings and help": """
        get_include get_printoptions getbufsize geterr geterrcall info printoptions
        set_printoptions setbufsize seterr seterrcall show_config show_runtime test""",
}
REASONS = {name: reason for reason, names in BY_NATURE.items() for name in names.split()}
# Classes and objects that are used as functions are.
LIKE_FUNCTIONS = """broadcast c_ index_exp matrix mgrid ndarray ndenumerate ndindex nditer ogrid
    poly1d r_ s_ vectorize"""
INTRODUCTION = """\
A compiled function is also differentiated, wherever it has a derivative. An argument that it does
not support is refused by name. A function of NumPy that is not compiled can still be called on
values that are known while compiling, unless it reads or changes the world outside.

Of SciPy, only what has a derivative here is listed. Its other pure functions and distributions are
called back from compiled code, on any arrays. A derivative through one of those is a
`pg.NotDifferentiableError`.

`python docs/coverage.py` writes this page, here for NumPy {version}."""


def is_compiled(thing):
    if isinstance(thing, stats.rv_continuous | stats.rv_discrete):
        return type(thing) in registry.PROXIES and thing.name not in families.DELEGATED
    return registry.replacement_for(thing) is not None or type(thing) in registry.PROXIES


def public(module):
    names = getattr(module, "__all__", None) or dir(module)
    return {name: getattr(module, name) for name in names if not name.startswith("_")}


def functions_of(module):
    """Whether each public function is compiled, by its name."""
    return {
        name: is_compiled(thing)
        for name, thing in public(module).items()
        if (callable(thing) and not inspect.isclass(thing)) or name in LIKE_FUNCTIONS.split()
    }


def members_of_arrays():
    known = registry.METHODS.keys() | registry.ATTRIBUTES.keys()
    return {name: name in known for name in public(np.ndarray)}


def sort_out(found):
    """The names that are compiled, not differentiable by nature, and missing."""
    others = [name for name in found if not found[name]]
    by_nature = [name for name in others if name in REASONS]
    return found.keys() - others, by_nature, set(others).difference(by_nature)


def paragraph(label, names):
    listed = ", ".join(f"`{name}`" for name in sorted(names))
    return [textwrap.fill(f"**{label} ({len(names)}):** {listed}", 100)] if names else []


def summary(groups):
    counts = {f"`{title}`": list(map(len, parts)) for title, parts in groups.items()}
    counts["all"] = [sum(column) for column in zip(*counts.values(), strict=True)]
    compiled, by_nature, missing = counts["all"]
    headline = (
        f"plaingrad compiles {compiled} of NumPy's {compiled + by_nature + missing} public "
        f"functions and array members. That is {compiled / (compiled + missing):.0%} of them, "
        f"leaving aside the {by_nature} that are not differentiable by nature."
    )
    rows = [["", "compiled", "not differentiable by nature", "missing"], ["---", *["---:"] * 3]]
    rows += [[title, *map(str, numbers)] for title, numbers in counts.items()]
    return [textwrap.fill(headline, 100), "\n".join(f"| {' | '.join(row)} |" for row in rows)]


def section(title, compiled, by_nature, missing):
    blocks = [f"## {title}", *paragraph("Compiled", compiled)]
    for reason in BY_NATURE:
        names = [name for name in by_nature if REASONS[name] == reason]
        blocks += paragraph(f"Not differentiable by nature: {reason}", names)
    return blocks + paragraph("Missing", missing)


def partly_covered():
    """The modules of which only the compiled names are listed."""
    names = [f"scipy.{module.name}" for module in pkgutil.iter_modules(extensions.__path__)]
    names = [name for name in names if importlib.util.find_spec(name)]
    names += ["scipy.sparse.linalg", "scipy.spatial.distance", "scipy.spatial.transform"]
    names += ["scipy.signal.windows"]
    names = [
        "numpy.lib.scimath",
        "numpy.lib.stride_tricks",
        "numpy.polynomial",
        "numpy.polynomial.polynomial",
        *sorted(set(names)),
    ]
    modules = [importlib.import_module(name) for name in names]
    load_extensions()
    return modules


def page():
    others = partly_covered()
    found = {module.__name__: functions_of(module) for module in (np, np.linalg, np.fft)}
    found["numpy.ndarray"] = members_of_arrays()
    groups = {title: sort_out(names) for title, names in found.items()}
    blocks = ["# Library coverage", *summary(groups), INTRODUCTION.format(version=np.__version__)]
    groups |= {module.__name__: sort_out(functions_of(module)) for module in (math, cmath)}
    for title, parts in groups.items():
        blocks += section(title, *parts)
    for module in others:
        if names := [name for name, thing in public(module).items() if is_compiled(thing)]:
            blocks += section(module.__name__, names, [], [])
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page())
