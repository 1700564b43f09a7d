"""How `make docs` builds the site. Its source is the repository, so links work there and here."""

import sys
from pathlib import Path

import plaingrad

sys.path.insert(0, str(Path(__file__).parent))

project, release = "plaingrad", plaingrad.__version__
root_doc = "README"
include_patterns = ["README.md", "CONTRIBUTING.md", "docs/**.md"]
exclude_patterns = [".*", "build"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx.ext.viewcode"]
extensions += ["entries", "layout", "navigation", "search"]

# Patterns of pages, by the area of the sidebar. A page that none matches fails the build.
areas = {
    "Tutorials": "tutorials/index tutorials/hanging-chain tutorials/layered-earth tutorials/*",
    "Guides": """usage writing coming-from derivatives debugging scipy pandas
        fitting bayes neural bridges gpu cluster""",
    "Reference": """reference/plaingrad reference/reports reference/nn reference/optim reference/*
        errors settings runtime limits coverage performance""",
    "Internals": "architecture ../CONTRIBUTING",
}

nitpicky = True
default_role = "literal"
myst_heading_anchors = 3
smartquotes_action = "D"  # dashes only

autodoc_typehints = "none"
autodoc_inherit_docstrings = False
add_module_names = False
toc_object_entries = False

html_theme = "furo"
html_title = project
pygments_dark_style = "github-dark"
html_static_path = ["static"]
templates_path = ["templates"]
html_css_files = ["site.css"]
html_copy_source = html_use_index = html_domain_indices = False
html_show_copyright = html_show_sphinx = False
