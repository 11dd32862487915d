"""The manual's examples."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from crosscam import recipes
from crosscam.cli.commands import app
from crosscam.video.settings import read_site

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "reproduce" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "command",
    [found for page in PAGES for block in blocks(page, "sh") for found in re.findall(r"\bcrosscam (\w.*)", block)],
)
def test_commands_parse(command):
    arguments = shlex.split(command, comments=True)
    assert app.parse_args(arguments, exit_on_error=False)[0].__name__.startswith(arguments[0])


def test_the_python_example_runs(table, tiny, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(table.parent, tmp_path / "site"))
    shutil.copy(min(Path("crops").iterdir()), "query.jpg")
    monkeypatch.setattr(
        "crosscam.training.choosing.load_recipe",
        lambda name, settings, *site: recipes.load_recipe(name, settings | tiny | {"method.rounds": 2}, *site),
    )
    exec(blocks(ROOT / "docs" / "python.md", "python")[0], {})
    assert len(capsys.readouterr().out.splitlines()) == 12
    assert Path("report.html").exists()


def test_the_toml_examples_load(tmp_path):
    (tmp_path / "site.toml").write_text("\n".join(blocks(ROOT / "docs" / "footage.md", "toml")))
    (tmp_path / "recipe.toml").write_text(blocks(ROOT / "docs" / "recipes.md", "toml")[0])
    assert read_site(tmp_path).for_camera("door").stride == 2
    assert read_site(tmp_path).layout.routes[1].one_way
    assert recipes.load_recipe(tmp_path / "recipe.toml").epochs == 40


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, section in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / (name or page.name)
        assert target.exists()
        if section:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert section in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
