"""Runs the examples in the manual, page by page, in a copy of examples/ and policies/.

- A yaml block with a top-level `checks:` must load. If its first line is `# NAME.yaml`, it is saved
  under that name for the blocks below it.
- Python blocks run, sharing one namespace.
- In a console block, `$ modelgate` commands and `$ echo $?` must print what is shown. Spacing is
  ignored, and `...` stands for any text. A command with no output shown must not be refused.
- `<!-- not run -->` on the line before a block leaves it out.
"""

import re
import shlex
import shutil
import textwrap
from pathlib import Path
from urllib.parse import unquote

import pytest
from click.testing import CliRunner

from modelgate.cli import main
from modelgate.metrics import registry
from modelgate.policy.load import load_policy

ROOT = Path(__file__).parent.parent
PAGES = sorted(page for pattern in ("*.md", "docs/**/*.md", "examples/*.md") for page in ROOT.glob(pattern))
BLOCK = re.compile(
    r"^(?P<skip> *<!-- not run -->\n)? *(?P<fence>```+)(?P<language>\w*)\n(?P<text>.*?)^ *(?P=fence)$",
    re.M | re.S,
)
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def load_yaml(text):
    named = re.match(r"# (\S+\.ya?ml)\n", text)
    path = Path(named[1] if named else "shown.yaml")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")
    if re.search(r"^checks:", text, re.M):
        load_policy(path)


def run_console(text):
    exit_code = None
    for entry in re.split(r"^\$ ", text.replace("\\\n", ""), flags=re.M)[1:]:
        command, _, shown = entry.partition("\n")
        words = shlex.split(command, comments=True)
        if words == ["echo", "$?"] and exit_code is not None:
            assert shown.strip() == str(exit_code)
        elif words[0] != "modelgate" or {"|", ">", "<", "&&"} & set(words):
            exit_code = None
        else:
            result = CliRunner().invoke(main, words[1:], prog_name="modelgate", catch_exceptions=False)
            exit_code = result.exit_code
            matches = is_shown(result.output, shown) if shown.strip() else exit_code in (0, 1, 4)
            assert matches, f"$ {command}\n{result.output}"


def is_shown(output, shown):
    parts = (re.escape(" ".join(part.split())) for part in shown.split("..."))
    return re.fullmatch(".*".join(parts), " ".join(output.split())) is not None


@pytest.fixture
def in_a_copy(tmp_path, monkeypatch):
    for folder in ("examples", "policies"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PREDICTIONS_DB", "sqlite:///predictions.db")
    # The pages show a terminal, not a CI job.
    for name in ("GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "FORCE_COLOR", "COLUMNS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(registry, "_own", {})


@every_page
@pytest.mark.usefixtures("in_a_copy")
def test_examples_work(page):
    source, namespace = page.read_text("utf-8"), {"__name__": "example"}
    runners = {"yaml": load_yaml, "console": run_console, "python": lambda text: exec(text, namespace)}
    for block in BLOCK.finditer(source):
        if block["language"] in runners and not block["skip"]:
            try:
                runners[block["language"]](textwrap.dedent(block["text"]))
            except Exception as error:
                line = source.count("\n", 0, block.start()) + 1
                error.add_note(f"in the block at {page.name}:{line}")
                raise


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@every_page
def test_relative_links_lead_somewhere(page):
    def exists(link):
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or target.suffix != ".md" or anchor in anchors(target))

    links = re.findall(r'(?:\]\(|(?:src|href)=")([^\s)"]+)', re.sub(r"`[^`\n]*`", "", prose(page)))
    assert [link for link in links if ":" not in link and not exists(link)] == []


def test_the_index_lists_every_page_once():
    index = ROOT / "docs/index.md"
    listed = re.findall(r"^\| \[.+?\]\((\S+\.md)\)", prose(index), re.M)
    assert sorted([index, *(index.parent / path for path in listed)]) == sorted(index.parent.rglob("*.md"))


@pytest.mark.parametrize(
    ("shown", "matches"),
    [("PASS\n  auc 0.9", True), ("PASS ...", True), ("PASS", False), ("... auc 0.8", False)],
)
def test_shown_output_must_be_whole_unless_it_says_otherwise(shown, matches):
    assert is_shown("PASS\n\n auc   0.9\n", shown) == matches
