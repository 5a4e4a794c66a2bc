"""A day's work, in a real browser."""

import re

import pytest
from fleet_inputs import day, monthly, sine_csv
from playwright.sync_api import expect
from visible import code_names

from creepage.fleet.accounts import set_user
from creepage.simulate import leakage

expect.set_options(timeout=60_000)


def submit(place, button, **fields):
    for label, value in fields.items():
        place.get_by_label(label.replace("_", " "), exact=True).fill(value)
    place.get_by_role("button", name=button, exact=True).click()


def sign_in(page, name):
    # Otherwise the next page may still be arriving when it is read.
    with page.expect_navigation():
        submit(page, "Sign in", Name=name, Password="a long password")


@pytest.mark.parametrize("real", [False, True])
def test_from_signing_in_to_an_outcome(start_service, browser, tmp_path, request, real):
    file, options = leakage.save(tmp_path / "string", "arcing", 1), {}
    if real:
        file = request.getfixturevalue("shared") / "data/inclined-plane/ac.csv"
        options = {"Signal channel": "2", "Unit": "mA"}
    service, faults, name = start_service(), [], "<i>Line</i> 1/a"
    set_user(service.store, "ann", "admin", "a long password", "test")
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.on("pageerror", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.goto(service.address)
    sign_in(page, "ann")
    page.get_by_label("Id", exact=True).fill(name)
    page.locator("form[action='/assets'] select").select_option("insulator")
    page.get_by_role("button", name="Add asset").click()
    expect(page.locator("h1")).to_have_text(name)
    page.locator("[name=file]").set_input_files(file)
    page.get_by_text("Options", exact=True).click()
    for label, value in options.items():
        page.get_by_label(label, exact=True).fill(value)
    page.get_by_role("button", name="Upload").click()
    expect(page.locator(".summary")).to_contain_text("arc", ignore_case=True)
    page.locator(".plot").first.scroll_into_view_if_needed()
    expect(page.locator(".plot svg").first).to_be_visible()
    page.get_by_role("link", name="Alarms").click()
    page.get_by_label("Note").fill("Crew sent")
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.locator("main")).to_contain_text("There are none")
    page.get_by_role("link", name="Work list").click()
    page.get_by_role("link", name=name).click()
    page.get_by_label("Confirmed grade").select_option("D")
    page.get_by_label("Failure mode").fill("pollution")
    page.get_by_role("button", name="Record outcome").click()
    expect(page.locator("main")).to_contain_text("pollution")
    expect(page.locator("main")).to_contain_text("Crew sent")
    page.get_by_role("link", name=file.name).click()
    page.get_by_label("Reason").fill("Another line's file.")
    page.get_by_role("button", name="Withdraw recording").click()
    expect(page.get_by_role("status")).to_contain_text("withdrew recording")
    page.get_by_role("link", name="Work list").click()
    (tmp_path / "round.csv").write_text("bay,phase,date,Ir (uA)\n7,a,1/2/23,90\n7,a,1/2/24,180\n")
    page.get_by_label("Table or workbook").set_input_files(tmp_path / "round.csv")
    page.get_by_label("Date order").select_option("dmy")
    page.get_by_role("button", name="Import").click()
    expect(page.locator("main")).to_contain_text("2 reading(s) stored")
    listed = page.request.get(f"{service.address}/work.csv?kind=arrester").text().splitlines()
    assert len(listed) == 2 and listed[1].startswith('"7 A","D"') and "2024-02-08" in listed[1]
    for path in ("/", "/alarms?status=", "/changes", "/data", "/docs", "/admin"):
        assert page.goto(service.address + path).ok
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.close()
    assert faults == []


@pytest.fixture(scope="module")
def site(start_service):
    service = start_service()
    for name, role in (("wen", "writer"), ("ada", "admin")):
        set_user(service.store, name, role, "a long password", "test")
    return service


@pytest.fixture
def open_at(site, browser):
    """Signing in returns to the page that was asked for."""
    page = browser.new_page()

    def go(path, user="wen"):
        page.goto(site.address + path)
        sign_in(page, user)
        expect(page).to_have_url(site.address + path)
        return page

    yield go
    page.close()


def test_a_writer_corrects_readings_and_events(site, open_at):
    site.add("slip")
    site.api.post("/assets/slip/readings", json=monthly([100] * 12 + [1000]))
    page = open_at("/asset?id=slip")
    page.get_by_text("Correct", exact=True).first.click()
    row = page.locator("details[open]")
    row.get_by_label("Resistive current").fill("100")
    submit(row, "Save correction", Reason="A zero too many.")
    expect(page.get_by_role("status")).to_contain_text("A zero too many.")
    assert site.state("slip") == "A"
    submit(page.get_by_role("status"), "Undo")
    expect(page.get_by_role("status")).to_contain_text("undid")
    assert site.state("slip") >= "C"
    page.get_by_text("Correct", exact=True).first.click()
    submit(row, "Withdraw reading", Reason="Not measured.")
    page.get_by_label("Replaced").check()
    submit(page, "Record outcome")
    expect(page.locator("main")).to_contain_text("earlier unit")
    page.get_by_text("Withdraw", exact=True).click()
    submit(row, "Withdraw entry", Reason="It was its neighbour.")
    expect(page.locator("main")).not_to_contain_text("earlier unit")
    assert site.state("slip") == "A" and len(site.items("/assets/slip/readings")) == 12


def test_a_writer_diagnoses_again_and_moves_a_recording(site, open_at, tmp_path):
    for name in ("wrong", "right"):
        site.add(name, "insulator")
    (tmp_path / "bare.csv").write_text(sine_csv(200, "time (s),current"))
    page = open_at("/asset?id=wrong")
    page.locator("[name=file]").set_input_files(tmp_path / "bare.csv")
    submit(page, "Upload", Recorded_on=day(9))
    expect(page.get_by_role("alert")).to_contain_text("no unit")
    for unit, grade in (("uA", "A"), ("mA", "D")):
        submit(page, "Diagnose again", Unit=unit)
        expect(page.locator("article h3 .grade").first).to_contain_text(grade)
        expect(page.get_by_label("Unit", exact=True)).to_have_value(unit)
    expect(page.get_by_label("Recorded at")).to_have_value(f"{day(9)}T00:00")
    submit(page, "Save", Asset="right", Recorded_at=f"{day(4)}T10:30")
    expect(page.get_by_role("status")).to_contain_text("from wrong to right")
    assert (site.state("wrong"), site.state("right")) == ("none", "D")
    assert site.items("/assets/right/recordings")[0]["time"] == f"{day(4)}T10:30:00Z"


def test_an_admin_puts_assets_and_accounts_right(site, open_at, tmp_path):
    for name in ("T2-Bb", "twin"):
        site.add(name)
    page = open_at("/asset?id=T2-Bb", "ada")
    submit(page, "Save asset", Id="T2-B", Site="North")
    expect(page.locator("h1")).to_have_text("T2-B")
    submit(page, "Merge into it", It_is_the_same_as="twin")
    expect(page.locator("h1")).to_have_text("twin")
    for button, said in (("Retire", "retired"), ("Delete asset", "deleted twin")):
        submit(page, button)
        expect(page.get_by_role("status")).to_contain_text(said)
    for value, corrects in ((1200, False), (120, True)):
        (table := tmp_path / "round.csv").write_text(f"asset,date,Ir (uA)\nX,{day(1)},{value}\n")
        page.goto(site.address)
        page.get_by_label("Table or workbook").set_input_files(table)
        page.get_by_label("It corrects stored readings").set_checked(corrects)
        submit(page, "Import")
        expect(page.locator("main")).to_contain_text("1 reading(s) stored")
    assert [r["values"] for r in site.items("/assets/X/readings")] == [
        {"resistive_current": 1.2e-4}
    ]
    page.get_by_role("link", name="Admin").click()
    submit(page, "Save user", User="temp", New_password="a long password")
    submit(page, "Issue token", Token_for="temp")
    theirs = {"Authorization": f"Bearer {page.locator('[role=status] code').inner_text()}"}
    assert site.api.get("/assets", headers=theirs).is_success
    page.get_by_role("row", name="temp").first.get_by_text("Remove", exact=True).click()
    submit(page, "Remove temp and their tokens")
    expect(page.get_by_role("status")).to_contain_text("temp")
    assert site.api.get("/assets", headers=theirs).status_code == 401


def test_the_service_opens_on_the_fleet_at_a_glance(start_service, new_database, browser, tmp_path):
    service = start_service(new_database())
    set_user(service.store, "ada", "admin", "a long password", "test")
    for name, place, values, ago in (
        ("steady", "North", [100] * 12, 0),
        ("jumped", "South", [100] * 11 + [210], 0),
        ("forgotten", "South", [100] * 11 + [160], 45),
    ):
        service.add(name, site=place)
        readings = [
            {"time": day(ago + 30 * (11 - n)), "values": {"resistive_current": value * 1e-6}}
            for n, value in enumerate(values)
        ]
        assert service.api.post(f"/assets/{name}/readings", json=readings).is_success
    page = browser.new_page()
    page.goto(service.address)
    sign_in(page, "ada")
    rows = [row.split() for row in page.locator(".sites tbody tr").all_inner_texts()]
    assert rows[:2] == [["South", "1", "1", "–", "2"], ["North", "–", "–", "1", "1"]]
    expect(page.locator("#changed tr")).to_have_text([re.compile("jumped.*A week ago: A normal")])
    expect(page.locator("#due")).to_contain_text("1 overdue, and 1 more within 30 days")
    names = page.locator(".overview a")
    page.get_by_role("button", name="Value").click()
    page.get_by_role("button", name="Value").click()
    expect(names).to_have_text(["steady", "forgotten", "jumped"])
    page.get_by_role("link", name="All by date").click()
    expect(names).to_have_text(["forgotten", "jumped", "steady"])
    page.get_by_label("Flag").select_option("overdue")
    submit(page, "Filter")
    expect(names).to_have_text(["forgotten"])
    page.emulate_media(media="print")
    expect(page.get_by_role("note")).to_have_text("Filtered by flag overdue: 1 asset.")

    service.add("string", "insulator")
    (tmp_path / "bare.csv").write_text(sine_csv(200, "time (s),current"))
    for file in (leakage.save(tmp_path / "arcing", "arcing", 1), tmp_path / "bare.csv"):
        service.upload("string", {"file": (file.name, file.read_bytes())})
    paths = "/ /asset?id=jumped /asset?id=string /recordings/1 /recordings/2 /alarms /data /changes"
    for path in [*paths.split(), "/admin"]:
        reply = page.request.get(service.address + path)
        assert reply.ok and code_names(reply.text()) == [], path
    page.close()
