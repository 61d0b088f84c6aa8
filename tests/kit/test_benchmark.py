import grader
from benchmarks.classes import COMPARISON, SCORES, write_class


def test_the_comparison_assignment_gives_the_standard_scores(tmp_path):
    expected = write_class(tmp_path / "class", len(SCORES))
    grades = grader.grade(tmp_path / "class", tmp_path / "out", course=COMPARISON)
    assert {result.student: result.score for result in grades.results} == expected
    assert {result.max_score for result in grades.results} == {60}
