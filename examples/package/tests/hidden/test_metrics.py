import pytest


@pytest.mark.task("most_confident")
def test_ranking(compare, case):
    """Ranks the rows of a random batch."""
    compare(lambda most_confident: most_confident(case.randn(30, 4), 10))
