"""Copies rank first, in a class whose honest answers have much in common."""

import ast
import random
import re

import grader
from grader.course import answers
from grader.course.model import Course
from kit_support import ROOT, write

COURSE = Course.find(ROOT)
TASKS = COURSE.select(["tensors"])


class Renamer(ast.NodeTransformer):
    """Renames every local variable. Unparsing then drops the comments and the layout."""

    def visit_FunctionDef(self, node):
        stored = {
            n.id
            for n in ast.walk(node)
            if isinstance(getattr(n, "ctx", 0), ast.Store) and hasattr(n, "id")
        }
        for name in ast.walk(node):
            if isinstance(name, ast.Name) and name.id in stored - {a.arg for a in node.args.args}:
                name.id = f"my_{name.id[::-1]}"
        return node


def test_five_renamed_copies_among_a_hundred_rank_first(tmp_path):
    ways = [
        [answers.solution_of(COURSE, task)] * 3
        + [*answers.alternatives(COURSE, task).values()]
        + [source for _, source in answers.mistakes(COURSE, task)]
        for task in TASKS
    ]
    rng = random.Random(0)
    work = {f"s{n:02}": [rng.choice(choices) for choices in ways] for n in range(94)}
    for n in range(5):  # each copier also reorders the tasks, and does two of them alone
        parts = [
            rng.choice(ways[t]) if t in (n, n + 9) else p for t, p in enumerate(work[f"s{n:02}"])
        ]
        work[f"copy{n}"] = [ast.unparse(Renamer().visit(ast.parse(part))) for part in parts[::-1]]
    work["published"] = [COURSE.solutions["tensors"]]
    imports = r"(?m)^(?:import|from) .*\n"
    top = "".join(dict.fromkeys(re.findall(imports, "\n".join(w for way in ways for w in way))))
    files = {
        f"{name}/tensors.py": top + re.sub(imports, "", "\n".join(parts))
        for name, parts in work.items()
    }

    grades = grader.grade(
        write(tmp_path / "class", files), tmp_path / "out", only=["tensors.filled"], course=ROOT
    )

    pairs = [(pair.first, pair.second) for pair in grades.standings.pairs]
    assert {frozenset(pair) for pair in pairs[:5]} == {
        frozenset([f"copy{n}", f"s{n:02}"]) for n in range(5)
    }
    assert ("published", "the published solutions") in pairs
    page = (tmp_path / "out/similar/pair-1.html").read_text("utf-8")
    assert page.count("<mark>") > 40
    assert "What to teach again" in (tmp_path / "out/index.html").read_text("utf-8")
