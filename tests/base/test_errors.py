from hmapdev.base.documents import parse_json
from hmapdev.base.errors import HmapError
from hmapdev.project.problems import Report


def test_a_report_takes_the_place_from_the_error_and_not_from_its_text():
    report = Report()
    with report.catching("a"):
        parse_json(b"{\n,}", "我的 设置.json")
    with report.catching("b", file="plg.json"):
        raise HmapError("example.org:443: no answer")
    assert [(problem.file, problem.line) for problem in report] == [
        ("我的 设置.json", 2),
        ("plg.json", None),
    ]
