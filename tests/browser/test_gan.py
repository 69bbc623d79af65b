import io

import polars as pl
import pytest

pytestmark = pytest.mark.slow

GENERATED_DOTS = "document.querySelector('.st-key-gan_scatter .js-plotly-plot')?._fullData?.[1]?.x.join()"
WATCH_FOR_CLIPPING = """() => {
    window.clipped = [];
    const look = () => document.querySelectorAll('.stPlotlyChart .main-svg').forEach(chart => {
        const room = chart.closest('.stElementContainer').clientHeight, height = chart.getAttribute('height');
        if (room && height > room + 1) window.clipped.push([height, room]);
    });
    new MutationObserver(look).observe(document.body, { childList: true, subtree: true, attributes: true });
}"""


def start_a_long_run(app):
    app.click("Settings")
    app.page.get_by_label("Epochs", exact=True).fill("200000")
    app.page.keyboard.press("Enter")
    app.settle().click("Settings")
    press(app, "Start")
    return other_dots(app, None)


def press(app, name):
    """A page that follows a job never rests for long."""
    app.main.get_by_role("button", name=name).click()


def other_dots(app, seen):
    script = f"seen => {{ const dots = {GENERATED_DOTS}; return dots !== seen && dots }}"
    return app.page.wait_for_function(script, arg=seen, polling=100).json_value()


def test_the_scatter_changes_during_a_run_and_the_run_can_be_stopped(app):
    app.open("gan").sees("Generator").sees("Discriminator")
    app.page.evaluate(WATCH_FOR_CLIPPING)
    first = start_a_long_run(app)
    assert other_dots(app, first) != first
    assert app.page.evaluate("window.clipped") == []
    press(app, "Stop")
    app.sees("was stopped")
    assert app.errors() == []


def test_a_run_finished_early_reopens_replays_and_generates(app):
    first = start_a_long_run(app.open("gan"))
    other_dots(app, first)
    press(app, "Finish now")
    app.sees("Kept epoch").open("gan").sees("Kept epoch")

    app.main.get_by_role("slider").press("End")
    latest = other_dots(app.settle(), None)
    app.main.get_by_role("slider").press("Home")
    earliest = other_dots(app, latest)
    app.settle().main.locator(".updatemenu-button").click()
    assert other_dots(app, earliest) != earliest

    app.main.get_by_role("tab", name="Distributions").click()
    app.sees("worst match first")
    app.main.get_by_role("tab", name="Generate").click()
    rows = pl.read_csv(io.BytesIO(app.sees("stand-ins").fill("Rows", 25).download("CSV")))
    assert (rows.height, set(rows["isFraud"])) == (25, {1})
    assert rows["nameOrig"].str.starts_with("SYN").all()
    assert app.errors() == []
