"""Makes an entry of the reference from each heading that is just a name, such as `pg.grad`.

The signature, the docstring and a link to the source go under the heading. Wherever else that name
stands alone as code, it becomes a link to the entry.
"""

import inspect
import pkgutil
import re
import sys

from docutils import nodes
from sphinx import addnodes
from sphinx.pycode import ModuleAnalyzer

import plaingrad
from plaingrad.reports.checking import verdicts
from plaingrad.reports.explaining import explanations

REPORTS = vars(verdicts) | vars(explanations)
HEADING = re.compile(r"^#+ `([\w.]+)`$", re.MULTILINE)


def find(name):
    """The full name and the object. A name with no dot is a class of the reports."""
    if "." in name:
        path = f"plaingrad.{name.removeprefix('pg.')}"
        return path, pkgutil.resolve_name(path)
    thing = REPORTS[name]
    return f"{thing.__module__}.{name}", thing


def directive(name):
    path, thing = find(name)
    if not inspect.isclass(thing):
        owner = pkgutil.resolve_name(path.rpartition(".")[0])
        return f".. auto{'method' if inspect.isclass(owner) else 'function'}:: {path}"
    if issubclass(thing, BaseException):
        return f".. autoexception:: {path}()"
    if "." not in name:
        return f".. autoclass:: {path}()"
    return f".. autoclass:: {path}\n   :members:\n   :special-members: __call__"


def add_docstrings(app, page, source):
    source[0] = HEADING.sub(
        lambda x: f"{x[0]}\n\n```{{eval-rst}}\n{directive(x[1])}\n```", source[0]
    )


def drop_internal_parameters(app, kind, name, thing, options, signature, returned):
    """Those that only unpickling and copying pass."""
    if signature:
        return re.sub(r", _\w+=\(\)|(, \*)?, \w+=<factory>", "", signature), returned
    return None


def source_with_inherited(app, name):
    """The source of a module, in which a method is also found under each class that inherits it."""
    analyzer = ModuleAnalyzer.for_module(name)
    analyzer.find_tags()
    tags = dict(analyzer.tags)
    for owner, kind in inspect.getmembers(sys.modules[name], inspect.isclass):
        for key, method in inspect.getmembers(kind, inspect.isfunction):
            if method.__module__ == name and method.__qualname__ in tags:
                tags[f"{owner}.{key}"] = tags[method.__qualname__]
    return analyzer.code, tags


def entry_named(text):
    """Anything after `pg.` must exist, but `nn.Module` may be another library's."""
    found = re.fullmatch(r"@?(pg|nn|optim|bayes|bridges)\.([a-zA-Z]\w*)", text)
    if found and found[1] == "pg":
        return f"plaingrad.{found[2]}"
    if found and found[2] in getattr(plaingrad, found[1]).__all__:
        return f"plaingrad.{found[1]}.{found[2]}"
    return None


def link_names(app, doctree):
    for code in list(doctree.findall(nodes.literal)):
        is_taken = isinstance(code.parent, nodes.title | nodes.reference | addnodes.pending_xref)
        if not is_taken and (target := entry_named(code.astext())):
            link = addnodes.pending_xref(refdomain="py", reftype="obj", reftarget=target)
            link.source, link.line = code.source, code.line
            code.replace_self(link)
            link += code


def setup(app):
    app.connect("source-read", add_docstrings)
    app.connect("autodoc-process-signature", drop_internal_parameters)
    app.connect("viewcode-find-source", source_with_inherited)
    app.connect("doctree-read", link_names)
