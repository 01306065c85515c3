"""The manual's examples run, and its links resolve.

A page's `sh` and `python` blocks run in order, in a directory of their own. Of a shell block, the
`lgei` lines are run and the `make` targets are looked up; other programs are left alone. A block
is skipped if the line before it is `<!-- not tested: the reason -->`.
"""

import re
import shlex
from itertools import count
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from typer.main import get_command
from typer.testing import CliRunner

import lgei
from lgei.cli.app import app

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md")), ROOT / "results/README.md"]
TARGETS = re.findall(r"^([\w-]+):(?!=)", (ROOT / "Makefile").read_text(), re.MULTILINE)
DURATION_S = 10
QUICK_OPTIONS = {
    "simulate": {"--seconds": DURATION_S},
    "plan": {"--people": 2, "--casts": 2, "--distance": 6, "--height": 1.1, "--tilt": 0},
}


def parse_tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def list_examples(page):
    parsed = parse_tokens(page)
    return [
        token
        for before, token in zip([None, *parsed], parsed, strict=False)
        if token.info in ("sh", "python")
        and not (before and before.content.startswith("<!-- not tested: "))
    ]


def get_page_name(page):
    return str(page.relative_to(ROOT))


class ExampleRunner:
    """Runs a page's examples, and simulates a one-person recording for each that they name."""

    def __init__(self):
        self.seeds, self.variables = count(), {}

    def create_inputs(self, text):
        if "people.csv" in text and not Path("people.csv").exists():
            Path("people.csv").write_text("name,recording\nEve,eve.pcap\nFred,fred.pcap\n")
            self.create_inputs("eve.pcap fred.pcap")
        for name in re.findall(r"[\w./*-]+\.pcap\b", text):
            path = Path(name.replace("*", "hall"))
            if path.name != "capture.pcap" and not path.exists():  # `simulate` writes that.
                lgei.simulate_recording(
                    ".simulated", seed=next(self.seeds), people=1, seconds=DURATION_S
                )
                path.parent.mkdir(parents=True, exist_ok=True)
                Path(".simulated/capture.pcap").rename(path)

    def run_python(self, block):
        self.create_inputs(block)
        exec(block, self.variables)

    def run_sh(self, block):
        for line in block.replace("\\\n", " ").splitlines():
            for command in shlex.join(shlex.split(line, comments=True)).split("'&&'"):
                program, *arguments = shlex.split(command) or [""]
                if Path(program).name == "lgei":
                    self.run_lgei(arguments)
                elif program == "make":
                    assert {argument for argument in arguments if "=" not in argument} <= set(
                        TARGETS
                    ), line

    def run_lgei(self, arguments):
        self.create_inputs(" ".join(arguments))
        arguments = [
            str(it)
            for argument in arguments
            for it in (Path().glob(argument) if "*" in argument else [argument])
        ]
        quick_options = QUICK_OPTIONS.get(arguments[0], {})
        arguments += [
            f"{option}={value}"
            for option, value in quick_options.items()
            if option not in arguments
        ]
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, f"lgei {shlex.join(arguments)}\n{result.output}"


@pytest.mark.parametrize("page", [page for page in PAGES if list_examples(page)], ids=get_page_name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LGEI_JOBS", "1")
    Path("data").symlink_to(ROOT / "data")
    runner = ExampleRunner()
    for example in list_examples(page):
        getattr(runner, f"run_{example.info}")(example.content)


def list_anchors(page):
    """Return the anchors that GitHub generates from the headings."""
    parsed = parse_tokens(page)
    titles = [parsed[i + 1].content for i, it in enumerate(parsed) if it.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=get_page_name)
def test_links_resolve(page):
    inline = [child for token in parse_tokens(page) for child in token.children or ()]
    links = [urlsplit(it.attrs[key]) for it in inline for key in {"href", "src"} & set(it.attrs)]
    broken = []
    for link in (link for link in links if not link.scheme):
        target = page.parent / unquote(link.path) if link.path else page
        if not target.exists() or (link.fragment and link.fragment not in list_anchors(target)):
            broken.append(link.geturl())
    assert not broken


def test_every_command_is_in_the_manual():
    page = (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    assert [name for name in get_command(app).commands if f"`lgei {name} " not in page] == []
