"""The page and its timelines."""

import re
from base64 import b64decode
from xml.etree import ElementTree

import numpy as np
import pytest
from bs4 import BeautifulSoup

import gpulab
from gpulab.diagnosis.drawing import Timeline
from gpulab.diagnosis.page import whole_page
from tests.gpulab.trace.constructed import Profile, pageable_training

HOSTILE = "</code><script>alert(1)</script>\x1b[2J`"


def pictures(page):
    return [b64decode(image["src"].partition(",")[2]).decode() for image in page.find_all("img")]


def test_findings_come_first_and_nothing_is_fetched(tmp_path):
    html = whole_page(gpulab.diagnose(pageable_training().save(tmp_path)))
    page = BeautifulSoup(html, "html.parser")
    assert [tag.name for tag in page.find_all(["table", "img"])] == ["table", "img"]
    assert not re.search(r"https?:|href=|url\(", html)
    words = list(ElementTree.fromstring(pictures(page)[0]).itertext())
    titles = [each.split(":")[0] for each in words if ":" in each]
    assert titles == ["As it was (measured)", "Predicted, with all mended"]


def test_names_from_a_trace_stay_text(tmp_path):
    diagnosis = gpulab.diagnose(pageable_training(range_name=HOSTILE).save(tmp_path, card=HOSTILE))
    page = BeautifulSoup(whole_page(diagnosis), "html.parser")
    assert not page.find("script")
    for text in (page.get_text(), repr(diagnosis)):
        assert text.count("<script>alert(1)</script>?[2J`") >= 2
        assert "\x1b" not in text


def test_the_columns_add_up_to_each_rows_busy_time(tmp_path):
    (gpu,) = gpulab.diagnose(pageable_training().save(tmp_path)).gpus
    for graph, upload_ms in zip(gpu.graphs, (60, 12), strict=True):
        timeline, edges_ns = Timeline(graph), np.linspace(0, 70e6, 71)
        assert timeline.shares("upload", edges_ns).sum() == pytest.approx(upload_ms)
        assert timeline.shares("kernel", edges_ns).sum() == pytest.approx(6)


def test_many_spans_give_a_small_page_with_a_close_up(tmp_path):
    profile = Profile()
    for number in range(10_000):
        profile.kernel(10 + 20 * number, 2)
    html = whole_page(gpulab.diagnose(profile.save(tmp_path)))
    assert len(html) < 60_000
    assert len(pictures(BeautifulSoup(html, "html.parser"))) == 2
