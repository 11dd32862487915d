import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

import crosscam
from crosscam.datasets.synthetic.footage import draw_footage


@pytest.fixture
def page():
    chromium = shutil.which("chromium")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on(
            "request",
            lambda request: (
                request.url.startswith(("file:", "data:", "blob:", "http://127.0.0.1:")) or faults.append(request.url)
            ),
        )
        yield page
        assert faults == []


@pytest.fixture(scope="session")
def first_run(model, tmp_path_factory):
    draw_footage(footage := tmp_path_factory.mktemp("filmed") / "footage", people=6)
    return crosscam.run(footage, footage.with_name("site"), model=model).links.parent


@pytest.fixture
def site(first_run, tmp_path):
    """A copy, whose FOOTAGE is the first's."""
    return shutil.copytree(first_run, tmp_path / "site")
