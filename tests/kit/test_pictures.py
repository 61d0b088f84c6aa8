"""Pictures in the report, as a browser with no network shows them."""

import os
import shutil
import subprocess

import pytest
from PIL import Image, ImageStat

from kit_support import ROOT, run, write

WRONG = {
    "tensors.py": "def softmax(input, dim): return input.exp() / input.exp().sum()",
    "optimizers.py": (ROOT / "solutions/optimizers.py").read_text().replace("p -= ", "p += "),
    "transforms.py": "def RandomHorizontalFlip(p=0.5): return lambda image: image.flip(-2)",
    "autograd.py": "def backward_graph(y): return {y.grad_fn: []}",
}
TASKS = [
    "tensors.softmax",
    "optimizers.Adam",
    "transforms.RandomHorizontalFlip",
    "autograd.backward_graph",
]
CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("pictures"), WRONG)
    run("check", *TASKS, "--submission", folder, "--course", ROOT, "--html", folder / "report.html")
    return folder / "report.html"


@pytest.mark.parametrize(
    "words", ["Underlined values differ", "<polyline", 'fill="#', "AccumulateGrad"]
)
def test_each_kind_is_drawn(report, words):
    figures = [
        part.partition("</figure>")[0] for part in report.read_text("utf-8").split("<figure")
    ]
    assert any(words in figure for figure in figures[1:])


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
@pytest.mark.parametrize(("scheme", "width"), [("light", 1200), ("dark", 500)])
def test_a_browser_shows_it_offline(report, tmp_path, scheme, width):
    options = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        *("--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path}"),
        *("--enable-logging=stderr", f"--window-size={width},900"),
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        f"--blink-settings=preferredColorScheme={int(scheme == 'light')}",
        f"--screenshot={tmp_path / 'page.png'}",
    ]
    browser = subprocess.run(
        [CHROMIUM, *options, report.as_uri()], capture_output=True, timeout=120
    )
    assert b"CONSOLE" not in browser.stderr  # where a blocked request would be logged
    shade = ImageStat.Stat(Image.open(tmp_path / "page.png").convert("L"))
    assert (shade.mean[0] > 128) == (scheme == "light")
    assert shade.stddev[0] > 10
