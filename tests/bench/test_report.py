"""The report in a real browser, and names that must stay text in every format."""

import csv
import json
import os
import shlex
import shutil
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from foresight_isaac.bench.report import failures
from foresight_isaac.bench.store import load_bench, replay_path
from foresight_isaac.bench.sweep import Job

NAME = '=1+1 <img src=x><b>é | $title "a" ]]> [b](c)'
MESSAGE = "</script><!-- \x1b[0m & <b>"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    webdriver = pytest.importorskip("selenium.webdriver")
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("chromium and chromedriver are not on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync" + " no-sandbox" * (os.geteuid() == 0)
    for flag in [*flags.split(), f"user-data-dir={tmp_path_factory.mktemp('profile')}"]:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def opened(browser, path):
    """Returns the first failure's command, once it is shown."""
    from selenium.webdriver.support.wait import WebDriverWait

    browser.get(path.as_uri())
    return WebDriverWait(browser, 60, 0.05).until(
        lambda _: browser.find_element("id", "command").text
    )


@pytest.mark.parametrize("scenario", ["corridor", "maze", "shelf-hand"])
def test_a_failure_replays_and_its_command_repeats_it(browser, cli, tmp_path, scenario):
    options = "--planners=blind", "--set", "timeout_s = 0.8", "--seeds=5:6", "--out=b"
    assert cli("bench", scenario, *options)[0] == 0
    command = opened(browser, tmp_path / "b" / "report.html")
    slider, pictures = browser.find_element("id", "time"), []
    for key in "\ue011\ue010":  # Home, then End.
        slider.send_keys(key)
        picture = browser.execute_script("return document.getElementById('scene').toDataURL()")
        pictures.append((browser.find_element("id", "clock").text, picture))
    assert [clock for clock, _ in pictures] == ["0.0 s", "0.8 s"]
    assert pictures[0][1] != pictures[1][1]
    assert browser.get_log("browser") == []
    again, (episode,) = (
        json.loads(cli(*shlex.split(command)[1:], "--json")[1]),
        load_bench("b")["episodes"],
    )
    assert all(again[key] == episode[key] for key in ("seed", "outcome", "path_m", "contact_log"))


@pytest.fixture
def oddly_named(project, cli, tmp_path):
    """The reports of a bench whose first scenario is `NAME`, and raised `MESSAGE`."""
    text = (project / "serial" / "bench.json").read_text()
    bench = json.loads(text.replace('"hall"', json.dumps(NAME)))
    bench["episodes"][0].update(outcome="error", message=MESSAGE)
    (tmp_path / "odd.json").write_text(json.dumps(bench))
    assert cli("report", "odd.json", "--out=r")[0] == 3
    return tmp_path / "r"


def test_names_stay_text_in_the_browser(browser, oddly_named):
    opened(browser, oddly_named / "report.html")
    assert NAME in browser.find_element("tag name", "header").text
    assert NAME in browser.find_element("id", "list").text
    assert browser.find_element("id", "cause").text.startswith("</script><!--")
    assert browser.find_elements("css selector", "img, td b") == []
    assert browser.get_log("browser") == []


def test_names_stay_text_in_csv_xml_and_markdown(oddly_named):
    for name in ("episodes.csv", "summary.csv"):
        with (oddly_named / name).open(encoding="utf-8") as file:
            assert next(csv.DictReader(file))["scenario"] == f"'{NAME}"
    case = ElementTree.parse(oddly_named / "junit.xml").find(".//testcase")
    assert case.get("classname") == f"{NAME} / linres"
    assert "</script>" in case.find("error").text
    tokens = MarkdownIt().enable("table").parse((oddly_named / "summary.md").read_text())
    parts = [part for token in tokens for part in token.children or ()]
    assert {part.type for part in parts} == {"text", "strong_open", "strong_close"}
    assert NAME in [part.content for part in parts]


def test_a_report_keeps_to_its_limits_and_shares_them_out(project, tmp_path, monkeypatch):
    monkeypatch.setattr(failures, "MAX_FAILURES", 12)
    monkeypatch.setattr(failures, "MAX_REPLAY_MB", 0.0155)
    bench = load_bench(project / "serial")
    (tmp_path / "replays").mkdir()
    for episode in bench["episodes"]:
        episode["outcome"] = "timeout"
        replay_path(tmp_path, Job.of(episode)).write_bytes(bytes(3000))
    embedded = failures.failures(bench, tmp_path)
    assert (embedded["total"], len(embedded["rows"])) == (16, 12)
    assert [row[0] for row in embedded["rows"] if row[-1]] == [0, 1, 2, 3]
