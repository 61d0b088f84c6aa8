"""Guessing which top-level statements are experiments, which grading can do without.

A guess only saves time: a task that fails is tried again with all that could bear on it.
"""

import ast
import builtins
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from enum import IntEnum

from grader.submission.magics import magic_of
from grader.submission.statements import Statement

_LOOPS = (ast.For, ast.While, ast.comprehension)
_OWN_FILES = "<own files>"  # stands for all the state that the student's other files hold
_REACH_ANYTHING = {"globals", "exec", "sys.path"}
_BUILT_IN = {*vars(builtins), "get_ipython"}
_OUTSIDE = {  # state that no global name holds, and the words by which code reaches it
    "<environment>": {"environ", "getenv", "putenv"},
    "<files>": {"open", "Path", "chdir", "load", "save", "loadtxt", "savetxt", "read_csv"},
}


class Scope(IntEnum):
    """How much of a file is run. Definitions and plain assignments always are."""

    NEEDED = 0  # the statements that bind the names which the answers use
    RELATED = 1  # also those that share a name with these, however indirectly, unless they train
    ALL_BUT_TRAINING = 2
    RETRY = 3  # also training, unless it shares no variable or file with the answers
    ALL = 4


def experiments(
    statements: Sequence[Statement], wanted: set[str], scope: Scope, own_files: Collection[str]
) -> set[Statement]:
    """Return the statements to leave out, if only the `wanted` names are of interest."""
    costly = {statement for statement in statements if _is_costly(statement, own_files)}
    if not costly or scope is Scope.ALL:
        return set()
    graph = NameGraph(statements, own_files)
    kept, training = graph.needed(wanted), graph.training()
    if scope is Scope.RETRY:
        kept |= graph.related({s for s in kept if graph.holds_state(s)}, barred=set())
    if scope >= Scope.ALL_BUT_TRAINING:
        return (costly & training) - kept
    if scope is Scope.RELATED:
        related = graph.related(kept, training)
        kept = related | graph.needed(wanted | graph.names_in(related))
    return costly - kept


class NameGraph:
    """A file's statements, linked by the global names that they bind and use."""

    def __init__(self, statements: Sequence[Statement], own_files: Collection[str] = ()) -> None:
        self._statements = statements
        self._names = {s: s.globals | _outside_state(s) for s in statements}
        self._binders, self._users = defaultdict(list), defaultdict(list)
        bound = {name for statement in statements for name in statement.binds}
        unbound = {name for s in statements for name in s.globals} - bound - _BUILT_IN
        shared = unbound | _REACH_ANYTHING | {_OWN_FILES, *_OUTSIDE}  # libraries link nothing
        for statement in statements:
            runs_file = (magic_of(statement.node) or [None])[0] == "run"
            binds = unbound if runs_file or "*" in statement.binds else statement.binds
            if runs_file or _imports_from(statement, own_files):
                self._names[statement] |= binds | {_OWN_FILES, *_OUTSIDE}
                shared |= binds
            elif not statement.is_import:
                shared |= binds
            for name in binds:
                self._binders[name].append(statement)
        for statement, names in self._names.items():
            for name in names & shared:
                self._users[name].append(statement)

    def names_in(self, statements: Iterable[Statement]) -> set[str]:
        return {name for statement in statements for name in self._names[statement]}

    def holds_state(self, statement: Statement) -> bool:
        """Tell whether a statement does more than define a function or import a library."""
        is_plain = statement.defines or statement.is_import
        return not is_plain or not self._names[statement].isdisjoint(_OUTSIDE)

    def needed(self, names: set[str]) -> set[Statement]:
        """Return the statements that bind these names, or the names that those use, and so on."""
        return _follow(names, self._binders, self._names.__getitem__)

    def related(self, statements: set[Statement], barred: set[Statement]) -> set[Statement]:
        """Return the statements that share a name with these, or with those, and so on."""
        start = self.names_in(statements) | _REACH_ANYTHING
        return _follow(start, self._users, lambda s: () if s in barred else self._names[s]) - barred

    def bearing_on(self, name: str) -> set[Statement]:
        """Return the statements that a name needs, and those that act on what these bind."""
        kept, known = self.needed({name}), set[Statement]()
        while kept != known:
            known, bound = kept, {name for s in kept if not s.is_import for name in s.binds}
            acting = {s for name in bound for s in self._users[name] if s.acts_on(name)}
            kept = known | acting | self.needed(self.names_in(acting))
        return kept

    def training(self) -> set[Statement]:
        """Return the statements that have, or call something that has, a loop and `backward`."""
        looping = (s for s in self._statements if any(isinstance(n, _LOOPS) for n in s.nodes))
        descending = (s for s in self._statements if "backward" in s.mentions)
        return self._with_callers(set(looping)) & self._with_callers(set(descending))

    def _with_callers(self, statements: set[Statement]) -> set[Statement]:
        def defined(statement: Statement) -> set[str]:
            return statement.binds if statement.defines else set()

        names = {name for statement in statements for name in defined(statement)}
        return statements | _follow(names, self._users, defined)


def _follow(
    names: set[str],
    index: dict[str, list[Statement]],
    onward: Callable[[Statement], Iterable[str]],
) -> set[Statement]:
    """Return the statements that `index` lists for these names, and for their `onward` names."""
    seen, queue, found = set(names), list(names), set[Statement]()
    while queue:
        for statement in set(index.get(queue.pop(), [])) - found:
            found.add(statement)
            queue += set(onward(statement)) - seen
            seen.update(onward(statement))
    return found


def _is_costly(statement: Statement, own_files: Collection[str]) -> bool:
    """Tell whether a statement could take long, or change something that it does not bind."""
    if statement.is_import:
        cheap = (own_files, sys.modules, sys.stdlib_module_names)
        return not any(_imports_from(statement, modules) for modules in cheap)
    if statement.defines or magic_of(statement.node) or "grader" in statement.mentions:
        return False
    return any(
        isinstance(node, (ast.Call, *_LOOPS))
        or (isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load))
        for node in statement.nodes
    )


def _imports_from(statement: Statement, modules: Collection[str]) -> bool:
    """Tell whether a statement is a relative import, or imports from one of these modules."""
    match statement.node:
        case ast.ImportFrom(module=str(name), level=0) | ast.Import(names=[ast.alias(name)]):
            return name.partition(".")[0] in modules
    return statement.is_import


def _outside_state(statement: Statement) -> set[str]:
    found = {state for state, words in _OUTSIDE.items() if words & statement.mentions}
    return found | {"sys.path"} if {"sys", "path"} <= statement.mentions else found
