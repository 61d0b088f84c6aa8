"""JUnit XML, with a test case for each task."""

from xml.etree.ElementTree import Element, SubElement, tostring

from grader.reports.text import escape_controls, label, story
from grader.results import Result

_TAGS = {"passed": "", "failed": "failure", "not_attempted": "skipped", "unmarked": "skipped"}


def junit_xml(result: Result) -> bytes:
    tags = [_TAGS.get(task.status, "error") for task in result.tasks]
    counts = {"failures": "failure", "errors": "error", "skipped": "skipped"}
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=escape_controls(result.course), tests=str(len(tags)))
    suite.attrib |= {name: str(tags.count(tag)) for name, tag in counts.items()}
    for task, tag in zip(result.tasks, tags, strict=True):
        module, _, name = task.id.partition(".")
        case = SubElement(suite, "testcase", classname=module, name=name)
        if tag:
            SubElement(case, tag, message=label(task.status)).text = escape_controls(story(task))
    xml: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return xml
