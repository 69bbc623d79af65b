import subprocess
import sys
import zipfile

from trustguard import shipped


def test_the_wheel_is_the_whole_product_in_one_package(tmp_path, home, serve, visitor):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, shipped.ROOT]
    subprocess.run(build, check=True, capture_output=True)
    installed = tmp_path / "installed"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(installed)
    assert [path.name for path in installed.iterdir() if path.suffix != ".dist-info"] == ["trustguard"]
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
