"""Builds the manual as a site. From the repository's root: sphinx-build -W -c docs . build/site

The pages are plain Markdown that also reads well in a clone. The hooks below add what only a site needs.
"""

import html
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Code is matched too, so that what looks like a link inside it is left alone.
LINK = re.compile(r"(`+).*?\1|(?<!!)\[(?P<text>[^\[\]]*)\]\((?P<path>[^\s():#]+)\)", re.S)

project = html_title = "modelgate"
extensions = ["myst_parser"]
root_doc = "docs/index"
include_patterns = ["*.md", "docs/**.md", "examples/*.md"]
myst_enable_extensions = ["attrs_inline"]
myst_heading_anchors = 6
highlight_language = "text"
# Smart quotes would turn --option into a dash.
smartquotes = False
html_theme = "furo"
html_static_path = html_css_files = ["site.css"]
html_show_copyright = False
html_copy_source = False


def is_plain_file(path):
    """Whether this is a file or folder that Sphinx makes no page for."""
    return path.exists() and path.suffix not in (".md", ".png", ".svg")


def add_navigation(app, name, source):
    """Each section of the index becomes a part of the navigation, with the pages that its tables list."""
    if name == root_doc:
        for section in re.split(r"^## ", source[0], flags=re.M)[1:]:
            if pages := re.findall(r"^\| \[(.+?)\]\((\S+\.md)\)", section, re.M):
                entries = "".join(f"{title} <{path}>\n" for title, path in pages)
                source[0] += (
                    f"\n```{{toctree}}\n:hidden:\n:caption: {section.splitlines()[0]}\n\n{entries}```\n"
                )
    elif not name.startswith("docs/"):
        # Pages such as CONTRIBUTING.md can be linked to, but are not part of the manual.
        app.env.metadata[name]["orphan"] = True


def link_to_files(app, name, source):
    """A link to a policy, a script or a folder leads to the page that `file_pages` makes for it."""

    def rewrite(link):
        if not link["path"] or not is_plain_file((ROOT / name).parent / link["path"]):
            return link[0]
        return f"[{link['text']}]({link['path'].rstrip('/')}.html){{.external}}"

    source[0] = LINK.sub(rewrite, source[0])


def file_pages(app):
    """Makes a page for each file and folder that the manual links to."""
    waiting = [
        (page.parent / link["path"]).resolve()
        for page in (Path(app.env.doc2path(name)) for name in app.env.found_docs)
        for link in LINK.finditer(page.read_text("utf-8"))
        if link["path"]
    ]
    waiting = list(dict.fromkeys(filter(is_plain_file, waiting)))
    for path in waiting:
        name = path.relative_to(ROOT).as_posix()
        if path.is_dir():
            files = sorted(file for file in path.glob("[!.]*") if file.is_file() and is_plain_file(file))
            waiting += [file for file in files if file not in waiting]
            items = (f'<li><a href="{path.name}/{file.name}.html">{file.name}</a></li>' for file in files)
            body = f"<ul>{''.join(items)}</ul>"
        else:
            language = {".py": "python", ".yaml": "yaml", ".json": "json"}.get(path.suffix, "text")
            body = app.builder.highlighter.highlight_block(path.read_text("utf-8"), language)
        yield name, {"title": name, "body": f"<h1>{html.escape(name)}</h1>{body}"}, "page.html"


def add_front_door(app, error):
    if not error:
        (app.outdir / "index.html").write_text(
            f'<meta http-equiv="refresh" content="0; url={root_doc}.html">'
        )


def setup(app):
    app.connect("source-read", add_navigation)
    app.connect("source-read", link_to_files)
    app.connect("html-collect-pages", file_pages)
    app.connect("build-finished", add_front_door)
