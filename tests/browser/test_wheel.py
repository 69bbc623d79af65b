import subprocess
import sys

import pytest

from trustguard import shipped


@pytest.fixture
def git_url(tmp_path):
    """A repository of the checkout as it stands, without the files that git ignores."""
    repository = tmp_path / "trustguard.git"
    subprocess.run(["git", "init", "--quiet", "--bare", repository], check=True)
    git = ["git", "--git-dir", repository, "--work-tree", shipped.ROOT]
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["add", "--all"], [*author, "commit", "--quiet", "--message", "All files"]):
        subprocess.run([*git, *command], check=True, cwd=shipped.ROOT)
    return f"git+{repository.as_uri()}"


def test_installing_from_git_gives_the_whole_product_in_one_package(git_url, tmp_path, home, serve, visitor):
    installed = tmp_path / "installed"
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-compile"]
    subprocess.run([*pip, "--quiet", "--target", installed, git_url], check=True)
    assert {path.name for path in installed.iterdir() if path.suffix != ".dist-info"} == {"bin", "trustguard"}
    inside = installed / "trustguard" / "_shipped"
    assert (inside / "regulations" / "catalogue.toml").exists()

    # The page is marked so that the checkout, which is importable too, cannot pass for the wheel.
    with (inside / "pages" / "score.py").open("a") as page:
        page.write('st.write("Served from the wheel")\n')
    with serve(home, PYTHONPATH=str(installed)) as server:
        app = visitor(server, color_scheme="dark").open("score").sees("Served from the wheel")
        assert app.main.locator(".tg-waterfall .tg-step").count() > 3
        background = app.page.locator(".stApp").evaluate("app => getComputedStyle(app).backgroundColor")
        assert background == "rgb(15, 21, 30)"
