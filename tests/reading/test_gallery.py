"""The report's pictures, by which labels are checked."""

import re
import shutil
from pathlib import Path
from unittest.mock import patch

import pytest
from helpers import class_folders, fails, flat, ok, save, write
from PIL import Image
from shardwright.reader import dataset
from shardwright.reader.report import gallery


def names_by_class(path="page.html"):
    sections = re.findall(r"<section>\s*<h3>(\w+)(.*?)</section>", Path(path).read_text(), re.DOTALL)
    return {title: re.findall(r'class="name">([^<]*)', body) for title, body in sections}


def test_the_samples_are_grouped_by_class():
    class_folders(each=30)
    ok("build in -o out --split train=0.5,val=0.5")
    ok("report out -o page.html")
    assert {title: [name[:3] for name in names] for title, names in names_by_class().items()} == {
        "cat": ["cat"] * 24,
        "dog": ["dog"] * 24,
    }


@pytest.mark.parametrize("more", ["", "--compression gzip"])
def test_a_class_is_shown_whole_page_by_page_and_no_other_record_is_decoded(more, monkeypatch):
    monkeypatch.setattr(gallery, "RECORDS_ON_A_PAGE", 4)
    class_folders()
    ok(f"build in -o out --split train=0.5,val=0.5 {more}")
    shown = []
    with patch.object(dataset, "decode_row", wraps=dataset.decode_row) as decoded:
        for page in (1, 2):
            ok("report out -o page.html --class dog --page", page)
            shown += names_by_class()["dog"]
    assert sorted(shown) == [f"dog/{number}.png" for number in range(6)] and decoded.call_count == 6
    assert "Page 2 of 2" in Path("page.html").read_text()
    assert "fill 2 pages" in fails("report out -o page.html --class dog --page 3", status=2)
    assert "The nearest is 'dog'" in fails("report out -o page.html --class dogs", status=2)


def test_a_list_of_names_is_shown_by_class():
    class_folders()
    ok("build in -o out")
    ok("report out -o page.html --names", write("wrong.txt", "\ufeffdog/4.png\r\n\r\ncat/2.png\r\n"))
    assert names_by_class() == {"cat": ["cat/2.png"], "dog": ["dog/4.png"]}
    assert "The nearest is 'cat/2.png'" in fails("report out -o page.html --names", write("wrong.txt", "cat/2.jpg"))
    assert "absent.txt" in fails("report out -o page.html --names absent.txt")


@pytest.mark.slow
@pytest.mark.parametrize("width", [1200, 380])
def test_in_a_browser_the_wrong_picture_lies_among_its_class_and_nothing_is_fetched(width):
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    for number in range(40):
        save(f"in/{'dark' if number % 2 else 'light'}/{number}.png", flat((20 if number % 2 else 200) + number))
    save("in/dark/<b>wrong.png", flat(255))
    ok("build in -o out")
    ok("report out -o page.html --class dark")
    with sync_playwright() as playwright:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=chromium, args=offline)
        page, fetched = browser.new_page(viewport={"width": width, "height": 800}), []
        page.on("request", lambda request: fetched.append(request.url.partition(":")[0]))
        page.goto(Path("page.html").absolute().as_uri())
        pictures = page.eval_on_selector_all("img", "all => all.map(each => [each.naturalWidth, each.width])")
        wrong = page.locator("section:has(h3:has-text('dark')) figure", has_text="dark/<b>wrong.png")
        wrong.locator("img").screenshot(path="wrong.png")
        assert page.evaluate("document.documentElement.scrollWidth") <= width and not page.locator("b").count()
        browser.close()
    assert len(pictures) == 21 and all(natural and shown <= 120 for natural, shown in pictures)
    assert Image.open("wrong.png").convert("L").getpixel((56, 56)) == 255 and set(fetched) <= {"file", "data"}
