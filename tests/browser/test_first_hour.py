"""The manual's walkthrough, from a bank's export to a closed case."""

import re

import pytest

from tests.docs.first_hour import IMAGES, follow_walkthrough
from tests.docs.manual import text_of
from tests.docs.terminal import run_line

pytestmark = pytest.mark.slow


def test_every_step_works_and_every_picture_is_retaken(fresh_app, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    follow_walkthrough(fresh_app, tmp_path)
    shown = set(re.findall(r"\(images/(.+?)\)", text_of("first-hour.md")))
    assert shown == {path.name for path in tmp_path.glob("*.png")} == {path.name for path in IMAGES.iterdir()}
    assert "Case " in run_line("trustguard lists show block").said
