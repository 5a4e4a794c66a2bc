"""A day's work, in a real browser."""

import pytest
from playwright.sync_api import expect

from creepage.fleet.accounts import set_user
from creepage.simulate import leakage

expect.set_options(timeout=60_000)


@pytest.mark.parametrize("real", [False, True])
def test_from_signing_in_to_an_outcome(start_service, browser, tmp_path, request, real):
    file, options = leakage.save(tmp_path / "string", "arcing", 1), {}
    if real:
        file = request.getfixturevalue("shared") / "data/inclined-plane/ac.csv"
        options = {"Channel": "2", "Unit": "mA"}
    service, faults, name = start_service(), [], "<i>Line</i> 1/a"
    set_user(service.store, "ann", "admin", "a long password", "test")
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.on("pageerror", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.goto(service.address)
    page.get_by_label("Name").fill("ann")
    page.get_by_label("Password").fill("a long password")
    page.get_by_role("button", name="Sign in").click()
    page.get_by_label("Id", exact=True).fill(name)
    page.locator("form[action='/assets'] select").select_option("insulator")
    page.get_by_role("button", name="Add asset").click()
    expect(page.locator("h1")).to_have_text(name)
    page.locator("[name=file]").set_input_files(file)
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
    page.get_by_label("It is wrong").check()
    page.get_by_role("button", name="Remove outcome").click()
    expect(page.get_by_role("button", name="Remove outcome")).to_have_count(0)
    page.get_by_role("link", name=file.name).click()
    page.get_by_label("It does not belong here").check()
    page.get_by_role("button", name="Remove recording").click()
    expect(page.locator("main")).to_contain_text("The recording was removed")
    page.get_by_role("link", name="Work list").click()
    (tmp_path / "round.csv").write_text("bay,phase,date,Ir (uA)\n7,a,1/2/23,90\n7,a,1/2/24,180\n")
    page.get_by_label("Table or workbook").set_input_files(tmp_path / "round.csv")
    page.get_by_label("Date order").select_option("dmy")
    page.get_by_role("button", name="Import").click()
    expect(page.locator("main")).to_contain_text("2 reading(s) stored")
    listed = page.request.get(f"{service.address}/work.csv?kind=arrester").text().splitlines()
    assert len(listed) == 2 and listed[1].startswith('"7 A","D"') and "2024-02-08" in listed[1]
    for path in ("/", "/alarms?seen=1", "/data", "/docs", "/admin"):
        assert page.goto(service.address + path).ok
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
    page.close()
    assert faults == []
