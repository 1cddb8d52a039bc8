"""A report as JUnit XML, which continuous integration services display."""

import re
from collections import Counter
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from simstudy.support.errors import InputError
from simstudy.support.files import short_hash
from simstudy.support.seals import SEAL, refuse_unless_replaceable, write_sealed
from simstudy.testing.findings import Report

# An inconclusive check is an error rather than a skip, which services would show as a pass.
_TAGS = {"fail": "failure", "inconclusive": "error"}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_SUITE = "simstudy check"


def refuse_unfit_junit(path: Path, subject: str) -> None:
    """`subject` is the study or the method that is checked. Version 0.1 did not record it."""
    refuse_unless_replaceable(path, "a JUnit file", f'name="{_SUITE}"')
    recorded = (
        re.findall(rb'<testsuite [^>]* id="(\w+)"', path.read_bytes()) if path.exists() else []
    )
    if recorded not in ([], [short_hash(subject.encode()).encode()]):
        raise InputError(f"{path} is from another check. Delete it, or name another file.")


def write_junit(path: Path, report: Report, subject: str) -> None:
    counts = Counter(finding.verdict for finding in report.findings)
    totals = {"tests": str(counts.total())}
    totals |= {f"{tag}s": str(counts[verdict]) for verdict, tag in _TAGS.items()}  # type: ignore[index]
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals, name=_SUITE, id=short_hash(subject.encode()))
    for finding in report.findings:
        case = SubElement(suite, "testcase", classname=finding.method, name=finding.title)
        if tag := _TAGS.get(finding.verdict):
            SubElement(case, tag, type=finding.verdict, message=finding.reason).text = str(finding)
    indent(root)
    text = _NOT_XML.sub("\ufffd", tostring(root, encoding="unicode"))
    refuse_unfit_junit(path, subject)
    write_sealed(path, f'<?xml version="1.0" encoding="utf-8"?>\n<!-- {SEAL} -->\n{text}\n')
