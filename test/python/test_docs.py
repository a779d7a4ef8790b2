"""Runs the Python examples in the manual. A page is one script, and checks itself with `assert`."""

import re
import runpy
from pathlib import Path

import anytile
import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def script_of(page):
    """The page with its prose blanked, so that line numbers stay."""
    parts = re.split(r"(?ms)^```python\n(.*?)^```$", page.read_text())
    return "".join(f"\n{part}" if at % 2 else "\n" * part.count("\n") for at, part in enumerate(parts))


@pytest.mark.parametrize("page", [it for it in PAGES if script_of(it).strip()], ids=lambda it: it.name)
def test_examples_run(mem, page, tmp_path, monkeypatch):
    script = script_of(page)
    assert "assert " in script
    monkeypatch.setattr(anytile, "enable", lambda *args, **kwargs: None)  # The fixture has chosen the device.
    monkeypatch.chdir(tmp_path)
    path = tmp_path / f"{page.stem}.py"
    path.write_text(script)
    runpy.run_path(str(path))


@pytest.mark.parametrize("page", PAGES, ids=lambda it: it.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https:)([^)#]+)", re.sub(r"(?s)```.*?```|`.*?`", "", page.read_text()))
    assert [link for link in links if not (page.parent / link).exists()] == []
