"""Reports, in a real browser."""

import hashlib
from dataclasses import replace

import pytest
from playwright.sync_api import expect

import creepage
from creepage.demo import SUBSTATION
from creepage.diagnosis import diagnose_files, make_plan
from creepage.report.findings import findings_page
from creepage.report.page import write_page
from creepage.simulate import leakage


@pytest.fixture
def visit(browser):
    """Opens a page, and fails the test on a script error or a request that leaves the page."""
    faults = []
    context = browser.new_context(offline=True)

    def open_page(path, width=1200):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda sent: sent.url.startswith("http") and faults.append(sent.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    context.close()
    assert faults == []


@pytest.fixture(scope="module")
def demo_report(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert cli("demo", folder).code == 0
    return folder / "demo-report.html"


def test_the_demo_covers_each_method_worst_first(visit, demo_report):
    page = visit(demo_report)
    expect(page.locator(".banner")).to_contain_text("Simulated")
    assert set(page.locator("#overview .quiet").all_inner_texts()) >= set(SUBSTATION)
    grades = [text[0] for text in page.locator("#overview .grade").all_inner_texts()]
    order = ["EDCBnA".index(letter) for letter in grades]
    assert order == sorted(order) and grades[0] != grades[-1]


def test_every_plot_is_drawn_for_print(visit, demo_report):
    page = visit(demo_report)
    page.click("#unfold")
    assert page.pdf().startswith(b"%PDF")
    expect(page.locator(".plot:not(:has(.main-svg))")).to_have_count(0)
    assert page.locator(".plot").count() > 30


def test_the_clip_plays(visit, demo_report):
    duration_s = visit(demo_report).evaluate(
        """() => new Promise((done) => {
            const audio = document.querySelector("audio");
            audio.onloadedmetadata = () => done(audio.duration);
            audio.preload = "auto";
            audio.load();
        })"""
    )
    assert duration_s == pytest.approx(3, abs=0.1)


def test_a_phone_needs_no_sideways_scrolling(visit, demo_report):
    page = visit(demo_report, width=380)
    page.locator(".plot").first.scroll_into_view_if_needed()
    expect(page.locator(".plot .main-svg").first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_report_can_be_repeated_and_names_stay_text(cli, visit, tmp_path):
    name = "<img src=x onerror=alert(1)>&amp;"
    path = leakage.save(tmp_path / name, "arcing", 2)
    cli("diagnose", "leakage", path, "--mains", 50, "--report", tmp_path / "out.html")
    page = visit(tmp_path / "out.html")
    text = page.inner_text("body")
    assert name in text and page.locator("main img").count() == 0
    assert hashlib.sha256(path.read_bytes()).hexdigest() in text
    assert "--mains" in text and creepage.__version__ in text
    assert {"Whole record", "Spectrum", "Harmonics"} <= set(page.locator("h4").all_inner_texts())


def test_two_hundred_files_stay_usable(visit, tmp_path):
    path = leakage.save(tmp_path / "one", "arcing", 3)
    report = findings_page(diagnose_files(make_plan("leakage"), [path], for_report=True))
    entries = tuple(replace(report.entries[0], title=f"tower-{n}.") for n in range(200))
    write_page(tmp_path / "many.html", replace(report, entries=entries))
    page = visit(tmp_path / "many.html")
    assert page.locator(".plot:has(.main-svg)").count() < 20
    page.fill("#filter", "tower-177.")
    page.locator("#overview a:visible").click()
    expect(page.locator("article:visible")).to_have_count(1)
    expect(page.locator("#entry-178 .main-svg").first).to_be_visible()


def test_a_report_names_the_users_profile_by_its_hash(cli, tmp_path):
    profile, report = tmp_path / "ours.toml", tmp_path / "report.html"
    profile.write_text(cli("profile", "insulator").stdout, "utf-8")
    path = leakage.save(tmp_path / "one", "healthy", 3)
    cli("diagnose", "leakage", path, "--profile", profile, "--report", report)
    assert hashlib.sha256(profile.read_bytes()).hexdigest() in report.read_text("utf-8")
