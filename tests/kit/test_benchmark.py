import grader
from benchmarks.answers import COURSE, SCORES, write_class


def test_the_comparison_assignment_gives_the_standard_scores(tmp_path):
    (tmp_path / "class").mkdir()
    expected = write_class(tmp_path / "class", len(SCORES))
    grades = grader.grade(tmp_path / "class", tmp_path / "out", course=COURSE)
    assert {result.student: result.score for result in grades.results} == expected
    assert {result.max_score for result in grades.results} == {60}
