"""Build the manual as a site: `python docs/build.py [FOLDER]`. A broken link or docstring fails the build.

The pages are written to be read in the repository. This adds the home page, the menu and the reference
that comes from the code, and hands the whole to Zensical.
"""

import posixpath
import re
import shutil
import subprocess
import sys
import tempfile
from html import escape
from importlib import import_module
from pathlib import Path

import tomli_w
import typer.main

from ray_agents.cli import app

ROOT = Path(__file__).resolve().parents[1]
FROM_ROOT = {"README.md": "index.md", "CHANGELOG.md": "changelog.md"}

REFERENCE = {
    # The `Researcher` describes its `**options` one by one, and they have no annotations there.
    "docstring_options": {"warn_unknown_params": False, "warn_missing_types": False},
    "docstring_section_style": "list",
    "filters": ["!^_"],
    "heading_level": 3,
    "members_order": "source",
    "show_root_heading": True,
    "show_root_full_path": False,
    "show_signature_annotations": True,
    "show_source": False,
}
PROJECT = {
    "site_name": "ray-agents",
    "theme": {
        "font": False,  # the theme's fonts would come from another site
        "features": ["content.code.copy", "navigation.footer", "navigation.sections", "search.highlight"],
        "palette": [
            {"media": "(prefers-color-scheme: light)", "scheme": "default"},
            {"media": "(prefers-color-scheme: dark)", "scheme": "slate"},
        ],
    },
    # Not Zensical's own list, whose diagrams, formulas and emoji would come from other sites too.
    "markdown_extensions": {
        "pymdownx.highlight": {},
        "pymdownx.superfences": {},
        "toc": {"permalink": True, "toc_depth": 3},
    },
    "plugins": {"mkdocstrings": {"handlers": {"python": {"paths": [str(ROOT)], "options": REFERENCE}}}},
}

_LINK = re.compile(r"(?<!!)\[((?:[^\[\]]|\[[^\]]*\])*)\]\((?!\w+:|#)([^)#\s]+)(#[^)\s]*)?\)")
_CODE_BLOCK = re.compile(r"(^```.*?^```)", re.DOTALL | re.MULTILINE)
_LOADED = re.compile(r'<(?:script|img|link|iframe)\b[^>]*\b(?:src|href)="((?:https?:)?//[^"]*)')


def build(site):
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch)
        shutil.copytree(ROOT / "docs/images", project / "docs/images")
        for source in [*FROM_ROOT, *(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]:
            (project / "docs" / _page(source)).write_text(_prepared(source))
        (project / "zensical.toml").write_text(tomli_w.dumps({"project": PROJECT | {"nav": _menu()}}))
        if subprocess.run([sys.executable, "-m", "zensical", "build", "--strict"], cwd=project).returncode:
            sys.exit("The manual did not build.")
        for page in project.glob("site/**/*.html"):
            if outside := _LOADED.search(page.read_text()):
                sys.exit(f"{page.relative_to(project)} would load {outside[1]} from another site.")
        shutil.copytree(project / "site", site, dirs_exist_ok=True)
    print(f"To read it: python3 -m http.server --bind 127.0.0.1 --directory {site}")


def _menu():
    """The README's table of pages, so that there is one list to keep."""
    table = (ROOT / "README.md").read_text().partition("## The manual")[2]
    menu = [{"Home": "index.md"}]
    for topic, links in re.findall(r"^\| ([^|]+) \| (\[.*) \|$", table, re.MULTILINE):
        pages = [(title, _page(path)) for title, path, _ in _LINK.findall(links)]
        menu.append({topic: [{title: page} for title, page in pages if page]})
    return menu


def _prepared(source):
    parts = _CODE_BLOCK.split((ROOT / source).read_text())
    parts[::2] = [_relinked(prose, posixpath.dirname(source)) for prose in parts[::2]]
    markdown = "".join(parts)
    markdown = re.sub(r"<!-- the rest of (\S+) -->", lambda found: _names(found[1], markdown), markdown)
    return re.sub("<!-- every command -->", lambda _: _commands(), markdown)


def _page(path):
    """The site's name for a file of the repository, or None if the site lacks it."""
    return path.removeprefix("docs/") if path.startswith("docs/") else FROM_ROOT.get(path)


def _relinked(prose, folder):
    """Links are written to work in the repository. Here, one to its code or examples becomes plain text."""

    def link(found):
        text, target, anchor = found.groups("")
        page = _page(posixpath.normpath(posixpath.join(folder, target)))
        return f"[{text}]({page}{anchor})" if page else text

    return _LINK.sub(link, prose).replace("](docs/images/", "](images/")


def _names(module, markdown):
    """An entry for each public name of the module that the page has not placed itself."""
    entries = (f"::: {module}.{name}" for name in import_module(module).__all__)
    return "\n\n".join(entry for entry in entries if entry not in markdown.splitlines())


def _commands():
    """Each command's help, as tables."""
    group = typer.main.get_command(app)
    lines = []
    for name, command in group.commands.items():
        context = command.make_context(f"ray-agents {name}", [], resilient_parsing=True)
        usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
        lines += ["", f"## {name}", "", f"```sh\n{usage}\n```", "", escape(command.help)]
        for heading, records in command.sections(context).items():
            lines += ["", f"| {heading} | |", "| --- | --- |"]
            lines += [f"| `{flag}` | {_plain(help)} |" for flag, help in records if flag != "-h, --help"]
    return "\n".join(lines)


def _plain(text):
    return re.sub(r"([*|\[\]])", r"\\\1", escape(text, quote=False))


if __name__ == "__main__":
    build(sys.argv[1] if sys.argv[1:] else "site")
