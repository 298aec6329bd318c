"""The reports of a class, or of one engine, as CSV, JSON, JUnit XML and an HTML page."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Sequence
from importlib import resources
from xml.etree import ElementTree

from reference.core.verdict import ACCEPTED, FAULT, GAP, PASSED
from reference.grade.report import Report

COLUMNS = ("submission", "points", "out of", PASSED, GAP, FAULT, "summary")


def line(report: Report) -> list[str | float]:
    counts = report.counts()
    return [report.engine, report.points, report.out_of, counts[PASSED], counts[GAP], counts[FAULT], report.summary]


def printable(text: str) -> str:
    """Without the control characters that a terminal would obey, and that XML cannot hold."""
    return re.sub("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)


def _cell(value: str | float) -> str | float:
    """A spreadsheet would run ``=1+1``, and take ``007`` or ``mar-1`` for a number or a date, but for an apostrophe."""
    misread = r"(?i)\s*([-=+@\d.]|(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-/ ]?\d+$)"
    return f"'{value}" if isinstance(value, str) and re.match(misread, value) else value


def as_csv(reports: Sequence[Report]) -> str:
    keys = list(dict.fromkeys((row.level, row.name) for report in reports if report.rubric for row in report.rows))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*COLUMNS, *(f"{name} (level {level})" for level, name in keys)])
    for report in reports:
        points = {(row.level, row.name): round(row.points, 2) for row in report.rows}
        writer.writerow([*map(_cell, line(report)), *(points.get(key, 0) for key in keys)])
    return "\ufeff" + text.getvalue()  # by which a spreadsheet knows UTF-8


def as_json(reports: Sequence[Report]) -> str:
    return json.dumps([report.to_dict() for report in reports], indent=1) + "\n"


def as_junit(reports: Sequence[Report]) -> str:
    """A suite for each submission, a test for each name. What is missing is skipped, unless a rubric requires it."""
    root = ElementTree.Element("testsuites")
    for report in reports:
        suite = ElementTree.SubElement(root, "testsuite", name=report.engine)
        scripts = {
            (one.level, one.name): fault.reproduction for fault in report.faults for one in [fault.first, *fault.echoes]
        }
        if report.obstacle or (report.idle and not report.rubric):
            test = ElementTree.SubElement(suite, "testcase", classname=report.engine, name="the engine runs")
            ElementTree.SubElement(test, "error", message=report.summary)
        for row in report.rows:
            test = ElementTree.SubElement(
                suite, "testcase", classname=f"{report.engine}.level{row.level}", name=row.name
            )
            if row.status not in (PASSED, ACCEPTED):
                outcome = "failure" if row.status == FAULT or report.rubric else "skipped"
                detail = ElementTree.SubElement(test, outcome, message=f"{row.status}: {row.reason}".removesuffix(": "))
                detail.text = scripts.get((row.level, row.name))
        for total, tag in ("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped"):
            suite.set(total, str(len(suite.findall(f".//{tag}"))))
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + printable(ElementTree.tostring(root, "unicode")) + "\n"


def as_html(reports: Sequence[Report]) -> str:
    import jinja2  # here, since one engine is graded with NumPy alone

    template = (resources.files(__package__) / "page.html").read_text("utf-8")
    return jinja2.Template(template, autoescape=True).render(reports=[report.to_dict() for report in reports])


FORMATS = {"csv": as_csv, "json": as_json, "junit": as_junit, "html": as_html}
