"""MkDocs hooks. The site mirrors the repository's layout, so the same links work in both."""

import inspect
import re
from pathlib import Path

from mkdocs.structure.files import File
from pygments.formatters import HtmlFormatter

import polyergm as pe
from polyergm.models.custom import PairModel, TermFactory

ROOT = Path(__file__).resolve().parents[1]
LINK = re.compile(r"(?<=\]\()[^)#:\s]+(?=[)#])")
SECTION_TITLES = {
    "io": "Input and data",
    "data": "Input and data",
    "models": "Models",
    "api": "Verdicts and fits",
    "batch": "Verdicts and fits",
    "mle": "Verdicts and fits",
    "polytopes": "Polytopes",
    "geometry": "Polytopes",
    "projection": "Projection",
    "privacy": "Private releases",
    "fibers": "Exact tests",
    "plots": "Plots and reports",
    "reports": "Plots and reports",
    "errors": "Errors",
}
STYLE = """.rst-content table.docutils td { white-space: normal }
.doc-class > .doc-contents { margin-left: 1.5em }
"""


def find_link_targets(page):
    targets = ((page.parent / name).resolve() for name in LINK.findall(page.read_text("utf-8")))
    return [target for target in targets if target.exists()]


def list_pages():
    """Return the README, and then the manual's pages in the order of the README's table."""
    manual = sorted((ROOT / "docs").glob("*.md"))
    listed = [page for page in reversed(find_link_targets(ROOT / "README.md")) if page in manual]
    return list(dict.fromkeys([ROOT / "README.md", *reversed(dict.fromkeys(listed)), *manual]))


def get_relative_name(path):
    return path.relative_to(ROOT).as_posix()


def format_reference_entry(path, value):
    """Return the mkdocstrings directive. A model shows only its constructors, not its hooks."""
    if not (inspect.isclass(value) and issubclass(value, pe.Model)):
        return f"::: {path}"
    constructors = [name for name, member in vars(value).items() if isinstance(member, classmethod)]
    return f"::: {path}\n    options:\n      members: {constructors}"


def iter_reference_entries():
    """Yield the reference's Markdown: every public object once, in the section of its package."""
    public_objects = {
        getattr(namespace, name)
        for namespace in (pe, pe.mle, pe.polytopes, pe.privacy, pe.plots)
        for name in namespace.__all__
    } | {PairModel, TermFactory}
    sections = {title: [] for title in SECTION_TITLES.values()}
    for value in sorted(public_objects, key=lambda value: (inspect.isclass(value), value.__name__)):
        if not inspect.ismodule(value):
            title = SECTION_TITLES[value.__module__.split(".")[1]]
            path = f"{value.__module__}.{value.__name__}"
            sections[title].append(format_reference_entry(path, value))
    yield "# Reference\n\nGenerated from the docstrings. [API](docs/api.md) is the overview."
    for title, entries in sections.items():
        yield from [f"## {title}", *entries]


def on_config(config):
    config.nav = [{"Home": "README.md"}, *map(get_relative_name, list_pages()[1:]), "reference.md"]


def on_files(files, config):
    for file in [item for item in files if item.src_dir == config.docs_dir]:
        files.remove(file)
    pending, seen = list_pages(), set()
    while pending:
        if (path := pending.pop()) in seen:
            continue
        seen.add(path)
        if path.is_dir():
            children = [item for item in sorted(path.glob("*.*")) if item.name != "README.md"]
            lines = [f"# {path.name}\n", *(f"- [{item.name}]({item.name})" for item in children)]
            files.append(
                File.generated(
                    config, f"{get_relative_name(path)}/files.md", content="\n".join(lines)
                )
            )
            pending += children
        else:
            files.append(File(get_relative_name(path), str(ROOT), config.site_dir, False))
            pending += find_link_targets(path) if path.suffix == ".md" else []
    files.append(
        File.generated(config, "reference.md", content="\n\n".join(iter_reference_entries()))
    )
    style = STYLE + HtmlFormatter().get_style_defs(".highlight")
    files.append(File.generated(config, "manual.css", content=style))


def on_page_markdown(markdown, page, **_):
    """Redirect each link to a directory to the generated list of its files."""
    directory = (ROOT / page.file.src_uri).parent
    return LINK.sub(
        lambda m: m[0].rstrip("/") + "/files.md" * (directory / m[0]).is_dir(), markdown
    )
