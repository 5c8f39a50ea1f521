"""A preset's page and the one report, in a real browser."""

import csv
import re
import shutil
from functools import cache

import numpy as np
import pytest

from oodrepro.core.cells import Cell
from oodrepro.evaluation.evidence import with_peers
from oodrepro.evaluation.results import results_in
from oodrepro.papers.registry import ARTEFACTS, EXTRA_TABLES, PAPERS
from oodrepro.report import render
from oodrepro.report.dvn_evidence import dvn_evidence
from oodrepro.report.galleries import GALLERIES, Gallery, save_galleries
from oodrepro.report.one_report import render_report
from synthetic import write, write_run

HOSTILE = "</script><img src=x onerror=alert(1)><i>\"'&{{7*7}}"
DVN = Cell("cifar10", "resnet34", "svhn", "dvn", "none")
WEAK = Cell("svhn", "densenet100", "bim", "lid", "adversarial")
PHONE, DESKTOP = {"width": 390, "height": 844}, {"width": 1280, "height": 800}
_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("results") / "mine"
    narrow = {"width": 0.25}
    write(root, [c for c in ARTEFACTS["dvn_table2"].cells if c[:3] == DVN[:3]], recipe=narrow)
    for seed, scores in enumerate([([1, 3], [0, 2]), ([2, 3], [0, 1])]):
        write(root, [DVN], seed, scores=scores, settings={"note": HOSTILE}, recipe=narrow)
    write(root, [DVN._replace(negative="cw"), *ARTEFACTS["dirichlet_figure7"].cells], recipe=narrow)
    others = [DVN._replace(method=name) for name in ("=<b>mine", "roughness")]
    for seed in (0, 1):
        write(root, others, seed, scores=([1, 3], [0, 2]), recipe=narrow)
    # Rounded to two decimals first, this would then round up.
    write(root, [Cell("cifar10", "vgg13", "", "cross_entropy", "")], accuracy=91.246)
    released = {"checkpoint": "densenet_svhn.pth", "sha256": "abc123"}
    weak = {"held_out": {"accuracy": 80}, "recipe": {}, "options": released}
    write(root, [WEAK], scores=([1, 3], [0, 2]), record=weak)
    write_run(root, preset=HOSTILE, unavailable={"lsun_resize": HOSTILE})
    pixels = np.zeros((2, 32, 32, 3), np.uint8)
    save_galleries(root / GALLERIES, [Gallery(HOSTILE, "", {HOSTILE: pixels, "": pixels[:0]})])
    write(root.with_name("full"), [DVN._replace(negative="cw")], scores=([0, 1], [2, 3]))
    results, draw = with_peers(map(results_in, (root, root.with_name("full"))))[0], render._figures
    drawn = cache(lambda: draw(root, results, dvn_evidence(results)))
    with pytest.MonkeyPatch.context() as patch:
        # Drawing takes most of the time, so the report shows the preset's figures.
        patch.setattr(render, "_figures", lambda *_: drawn())
        render.render_page(root, results, indexed=True)
        render_report(root.parent, results.known, "")
    return root


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on the PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=[*_QUIET, "--disable-gpu"])


@pytest.fixture(scope="module")
def tab(browser, root):
    tab, trouble = browser.new_page(), []
    local = (root.parent.as_uri(), "data:", "blob:")
    tab.on("request", lambda request: request.url.startswith(local) or trouble.append(request.url))
    tab.on("console", lambda message: trouble.append(message.text))
    tab.on("pageerror", lambda error: trouble.append(error))
    tab.on("dialog", lambda dialog: trouble.append(dialog.message))
    return tab, trouble


@pytest.fixture
def page(tab, root):
    """Whatever a test does with the page, it loads nothing else and logs no error."""
    page, trouble = tab
    trouble.clear()
    page.set_viewport_size(DESKTOP)
    page.goto((root / "report.html").as_uri())
    yield page
    assert trouble == []


def visit(page, address):
    page.goto(f"{page.url.partition('#')[0]}#{address}")


def open_the_report(page):
    page.click("nav >> text=The report")
    page.wait_for_selector("#firm-claims")
    page.wait_for_load_state()


def await_dialog(page, state):
    """And until the address agrees with it."""
    page.wait_for_selector("dialog", state=state)
    page.wait_for_url(lambda url: ("cell=" in url) == (state == "visible"))


def saved(page, control):
    with page.expect_download() as download:
        control.click()
    return download.value.suggested_filename, download.value.path().read_bytes()


def is_in_view(locator):
    """Wholly on the screen, with nothing on top of its middle."""
    return locator.evaluate("""element => {
        const { left, right, top, bottom } = element.getBoundingClientRect();
        const onTop = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
        return left >= 0 && top >= 0 && right <= innerWidth && bottom <= innerHeight
            && element.contains(onTop);
    }""")


@pytest.mark.parametrize("screen", [PHONE, DESKTOP], ids=["phone", "desktop"])
def test_the_first_screen_has_the_counts_of_both_papers(page, screen):
    page.set_viewport_size(screen)
    open_the_report(page)
    overall, dvn, dirichlet = parts = page.locator("#overall, #summary .card").all()
    assert all(map(is_in_view, parts))
    assert "publish 866 numbers" in overall.inner_text()
    assert PAPERS["dvn"].full_title in dvn.inner_text()
    assert "DVN itself\t132\t12\t0\t" in dvn.inner_text()
    assert PAPERS["dirichlet"].full_title in dirichlet.inner_text()


def test_everything_shows_in_plain_words(page):
    assert page.eval_on_selector_all("img", "all => all.every(image => image.naturalWidth > 0)")
    shown = page.locator("#tables :is(.table, li), #figures :is(figure, li)").count()
    # The leaderboard stands for three more.
    assert shown + 3 == len(ARTEFACTS) - len(EXTRA_TABLES)
    assert page.locator("#pictures img").count() == 2
    assert page.locator("#audit tbody tr").count() == 41
    assert "its rank correlation with DVN's score is -" in page.inner_text("#why-dvn")
    words = re.sub(r"The paper calls [^.]*", "", page.text_content("main"))
    assert not re.findall(
        r"held against|\b(?:meets?|prints?|printed|SUF|BNN|contests?|[Vv]otes?|settled)\b", words
    )


def test_every_link_within_the_page_leads_somewhere(page):
    dead = page.eval_on_selector_all(
        "a[href^='#']",
        """all => all.map(link => link.hash.slice(1).split("?")).filter(([place, query]) => {
            const name = new URLSearchParams(query).get("cell");
            return !document.getElementById(place) || name && !cells.some(c => c.name === name);
        })""",
    )
    assert dead == []


def test_a_cell_leads_to_its_better_evidence_which_lists_the_other_run(page):
    count = page.locator("#better-evidence a").last
    count.click()
    assert page.inner_text("#matches").split()[0] == count.inner_text()
    page.locator("#cell-table a").first.click()
    assert "full: 0.00, worse (better evidence)" in page.inner_text("dialog")
    page.click("text=See it in the report")
    page.wait_for_selector("dialog >> text=From the preset full")
    account = page.inner_text("dialog")
    for part in ("mine: ", "classifier's accuracy is 97.0%", "that the detector accepts (%) 95"):
        assert part in account
    assert not re.search("clean_accepted|label_accuracy", account)
    page.keyboard.press("Escape")
    visit(page, "cells?search=DVN+Table+2&verdict=tested&method=dvn&metric=auroc")
    rows = csv.DictReader(saved(page, page.locator("#save-numbers"))[1].decode().splitlines())
    assert [(row["published_validation"], row["firm"], row["preset"]) for row in rows] == [
        ("ood", "false", "mine"),
        ("adversarial", "false", "mine"),
    ]


def test_a_number_has_its_interval_seeds_published_value_and_verdict(page):
    visit(page, "dvn_table5")
    lines = page.locator("#dvn_table5 .number", has_text="87.5").inner_text().split("\n")
    assert lines == ["87.5*", "50.0\N{EN DASH}100.0", "±17.7, 2 seeds", "paper 99.2", "worse"]


def test_each_published_value_of_a_cell_says_where_it_is_from(page):
    boxes = page.locator("#dvn_table2 tr", has_text="87.5").locator("td").all_inner_texts()
    assert "paper 99.2" in boxes[1]
    assert "paper 96.1" in boxes[4]
    page.locator("#dvn_table2 .number", has_text="87.5").first.click()
    account = page.inner_text("dialog")
    assert "99.2 DVN, Table 2, validation on OOD samples" in account
    assert "96.1 DVN, Table 2, validation on adversarial samples" in account
    for part in ("seed 0", "seed 1", "cpu, float32", "SVHN, test", "narrower network", HOSTILE):
        assert part in account


def test_a_number_reads_the_same_everywhere(page):
    visit(page, "dirichlet_table1")
    number = page.locator("#dirichlet_table1 .number").first
    assert re.match(r"91\.2\D", number.inner_text())
    number.click()
    assert "Test accuracy\t91.2\t" in page.inner_text("dialog")
    visit(page, "cells?backbone=vgg13&method=cross_entropy&data=cifar10&metric=test_accuracy")
    assert "Test accuracy\t91.2\t" in page.inner_text("#cell-table")


def test_an_untested_number_shows_its_value_and_its_reason(page):
    visit(page, "dvn_table3")
    number = page.locator("#dvn_table3 .number.untested")
    assert number.inner_text().startswith("75.00")
    number.click()
    for part in ("Untested: the classifier", "80.00% accurate", "Released by", "sha256 abc123"):
        assert part in page.inner_text("dialog")
    assert "published 96.38%" in page.text_content("#untested")


def test_a_released_classifier_is_compared_with_lee(page):
    rows = [row.split("\t") for row in page.locator("#checks tr").all_inner_texts()]
    assert [
        "Accuracy under attack",
        "SVHN, DenseNet-100",
        "BIM",
        "0.67",
        "5.00",
        "+4.33",
        "no",
    ] in rows


def test_rows_that_were_not_run_show_on_request_with_their_footnotes(page):
    visit(page, "dvn_table3")
    assert page.locator("#dvn_table3 tbody tr:visible").count() == 2
    page.check("#dvn_table3 input")
    assert page.locator("#dvn_table3 .missing sup:visible").count() == 2
    assert "where Lee et al. give 83.42" in page.inner_text("#dvn_table3")


def test_each_count_is_the_length_of_its_list(page):
    open_the_report(page)
    counts = page.eval_on_selector_all(
        ":is(#summary, #tallies) a[href^='#cells']",
        """all => all.map(link => {
            link.click();
            return [link.textContent, document.getElementById("matches").textContent];
        })""",
    )
    assert len(counts) > 20
    assert [count for count, _ in counts] == [listed.split()[0] for _, listed in counts]
    totals = [text.split()[0] for text in page.locator("#tallies .total td").all_inner_texts()]
    assert sum(map(int, totals)) == 866
    visit(page, "cells?search=worse")
    assert page.inner_text("#matches") == f"{totals[2]} numbers"


def test_the_filter_outlives_a_reload_and_follows_back(page):
    def state():
        controls = (page.input_value(f"[name={name}]") for name in ("method", "verdict", "search"))
        return (*controls, page.inner_text("#matches"))

    states = [state()]
    page.click("#more")
    assert page.locator("#cell-table tbody tr").count() == 200
    page.select_option("[name=method]", "DVN")
    states.append(state())
    page.select_option("[name=verdict]", "not run")
    states.append(state())
    page.locator("[name=search]").press_sequentially("lsun DENSE cifar100")
    page.reload()
    assert state() == ("dvn", "not run", "lsun DENSE cifar100", "5 numbers")
    page.locator("#cell-table a").first.click()
    assert f"was not available: {HOSTILE}" in page.inner_text("dialog")
    page.go_back()
    await_dialog(page, "hidden")
    for earlier in reversed(states):
        page.go_back()
        assert state() == earlier
    assert len(set(states)) == 3


def test_a_cell_has_an_address_and_a_strange_one_says_so(page):
    visit(page, "dvn_table5?cell=cifar10/resnet34/svhn/dvn/none")
    page.reload()
    assert page.inner_text("#account-title") == "DVN\nCIFAR-10, ResNet-34, against SVHN"
    page.click("text=Close")
    await_dialog(page, "hidden")
    assert is_in_view(page.locator("#dvn_table5 summary"))
    visit(page, "cells?method=<i>&cell=<i>%")
    assert "no such cell" in page.inner_text("dialog")
    assert page.inner_text("#matches") == "0 numbers"


def test_the_keyboard_leads_from_a_claim_to_a_cell_and_on_to_its_claims(page):
    def tab_to(words):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent").strip().startswith(words):
                assert is_in_view(page.locator(":focus"))
                return page.keyboard.press("Enter")
        raise AssertionError(f"Tab never reaches {words}")

    tab_to("Claims")
    tab_to("inconclusive DVN separates adversarial")
    tab_to("DVN: ")
    await_dialog(page, "visible")
    page.keyboard.press("Escape")
    await_dialog(page, "hidden")
    assert page.inner_text(":focus").startswith("DVN: ")
    page.keyboard.press("Enter")
    tab_to("DVN beats Mahalanobis, LID")
    await_dialog(page, "hidden")
    assert page.url.endswith("#dvn_beats_attack_detectors")
    tab_to("List its cells")
    assert page.inner_text("#matches") == "72 numbers"


def test_every_table_and_figure_can_be_taken_away(page, root):
    for kind in ("figure", "#tables .table"):
        assert page.locator(kind).count() == page.locator(f"{kind}:has(a[download])").count()
    assert (
        page.locator("main table:not(.grid, .counts)").count()
        == 1 + page.locator("[data-save]").count()
    )
    files = [saved(page, link) for link in page.locator("#dvn_table2 a[download]").all()]
    assert [text for _, text in files] == [
        (root / name).read_bytes() for name in ARTEFACTS["dvn_table2"].files
    ]
    png, pdf = (saved(page, link) for link in page.locator("#why_dvn a").all())
    assert (png[0], png[1][1:4]) == ("why_dvn.png", b"PNG")
    assert pdf == ("why_dvn.pdf", (root / "figures/why_dvn.pdf").read_bytes())
    tallies = saved(page, page.locator("[data-save=tallies]"))[1]
    assert b"\nDVN itself,0 (0),0 (0),12 (0),0,120\n" in tallies


def test_text_from_users_stays_text(page):
    visit(page, "cells?search=<b>mine&metric=auroc")
    assert "=<b>mine" in page.inner_text("#cell-table")
    (row,) = csv.DictReader(saved(page, page.locator("#save-numbers"))[1].decode().splitlines())
    assert (row["method"], row["seeds"], row["published"]) == ("'=<b>mine", "0 1", "")
    page.click("#cell-table a")
    assert page.inner_text("#account-title").startswith("=<b>mine")
    assert HOSTILE in page.inner_text("#summary")
    assert HOSTILE in page.inner_text("#pictures")
    assert page.locator("i, [onerror], #cell-table b, dialog b").count() == 0


@pytest.mark.parametrize("screen", [PHONE, DESKTOP], ids=["phone", "desktop"])
def test_a_long_table_keeps_its_heads_in_view(page, screen):
    page.set_viewport_size(screen)
    page.check("#dvn_table2 input")
    table = page.locator("#dvn_table2 .scroll")
    table.evaluate("box => { box.scrollIntoView(); box.scrollTo(1e4, 1e5); }")
    for part in ("thead tr:last-child th:last-child", "tbody th", "tbody .number"):
        assert is_in_view(table.locator(part).last)


@pytest.mark.parametrize("width", [360, 390, 1280])
def test_nothing_is_cut_off_at_the_side(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.eval_on_selector_all("details", "all => all.forEach(details => details.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    edges = "all => all.map(element => element.getBoundingClientRect().right)"
    assert max(page.eval_on_selector_all("figure img, .badge", edges)) <= width
    # No figure is so shrunk that its text cannot be read.
    shrunk = "all => Promise.all(all.map(i => i.decode().then(() => i.naturalWidth / i.width)))"
    assert max(page.eval_on_selector_all("figure img", shrunk)) < 2.2


def test_the_leaderboard_follows_the_answers_and_offers_each_set_and_openoods_fpr(page):
    board = page.locator("#summary + #leaderboard")
    assert "when 95% of good images do" in (before := board.inner_text())
    assert "SVHN\nAUROC" not in before
    board.get_by_label("OpenOOD's FPR").check()
    board.get_by_label("each set").check()
    assert "to catch 95% of negatives" in (after := board.inner_text())
    assert "SVHN\nAUROC" in after
    assert "when 95% of good images do" not in after
    assert page.locator("li#dvn_table8").count() == 1


@pytest.mark.parametrize("words", ["CIFAR-10, DenseNet, SVHN", "auroc", "worse", "99.0", "Table 2"])
def test_the_search_takes_what_people_type(page, words):
    page.get_by_label("Search").fill(words)
    rows = page.locator("#cell-table tbody tr").all_inner_texts()
    assert rows
    assert all(word in row.lower() for row in rows for word in words.lower().split(", "))
    assert "," not in words or not any("CIFAR-100" in row for row in rows)


def test_a_link_to_a_table_shows_its_row_and_back_keeps_the_place_in_the_list(page):
    visit(page, "cells?metric=auroc")
    page.locator("#more").click()
    box, link = page.locator("#cells .scroll"), page.locator("#cell-table tbody a").nth(150)
    link.click()
    place = box.evaluate("box => box.scrollTop")
    page.locator("dialog a[href*='row=']").first.click()
    assert is_in_view(page.locator("a.number:focus"))
    page.go_back()
    await_dialog(page, "visible")
    assert box.evaluate("box => box.scrollTop") == place > 0
    page.evaluate("navigator.clipboard.writeText = async (text) => { window.copied = text }; 0")
    page.get_by_text("Copy link").click()
    assert page.evaluate("copied") == page.url


def test_on_a_phone_what_scrolls_shows_that_it_goes_on(page):
    page.set_viewport_size(PHONE)
    page.wait_for_selector("nav div.goes-on")
    page.wait_for_selector("#tables .scroll.goes-on")
    page.locator("nav div").evaluate("menu => menu.scrollTo(1e4, 0)")
    page.wait_for_selector("nav div:not(.goes-on)")
