"""Which submissions are alike, as advice for the instructor. It never changes a grade.

Code is reduced to runs of tokens, without its comments, strings and the names that its author
chose. A run counts for less the more students wrote it, and for nothing if it is in the stub or if
half the class wrote it, since short right answers converge.
"""

import keyword
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

SOLUTIONS = "the published solutions"
_RUN = 10  # tokens
_LEAST_SHARED = 30  # runs
_LEAST_ALIKE = 0.5
_LEAST_OF_SOLUTIONS = 0.8
_MOST_PAIRS = 30
_PROBES, _CANDIDATES = 200, 5  # a submission's rarest runs pick the others to compare it with
_TOKEN = re.compile(
    r"""#.*|(?s:"{3}.*?(?:"{3}|\Z)|'{3}.*?(?:'{3}|\Z))|"[^"\n]*"|'[^'\n]*'"""
    r"|(?P<token>(?:self\.|\.)?\w+|[^\s\w])"
)

Runs = NDArray[np.uint64]


@dataclass(frozen=True)
class Pair:
    first: str
    second: str
    alike: float
    shared: Runs


def runs_in(code: str) -> Runs:
    return np.unique(_runs(code))


def shared_lines(code: str, shared: Runs) -> set[int]:
    """The lines, from 1, on which one of these runs lies."""
    offsets = np.array([match.start() for match in _TOKEN.finditer(code) if match["token"]], int)
    covered = (np.flatnonzero(np.isin(_runs(code), shared))[:, None] + np.arange(_RUN)).ravel()
    breaks = [found.start() for found in re.finditer("\n", code)]
    return set((np.searchsorted(breaks, offsets[covered]) + 1).tolist())


def similar_pairs(work: Mapping[str, Runs], stubs: Runs, solutions: Runs) -> list[Pair]:
    """The most alike first; then those that are mostly the published solutions."""
    own = {name: np.setdiff1d(runs, stubs, assume_unique=True) for name, runs in work.items()}
    own = {name: runs for name, runs in own.items() if len(runs) >= _LEAST_SHARED}
    copies = []
    for name, runs in own.items():
        shared = np.intersect1d(runs, solutions, assume_unique=True)
        if len(shared) >= _LEAST_OF_SOLUTIONS * len(runs):
            copies.append(Pair(name, SOLUTIONS, len(shared) / len(runs), shared))
    pairs = _between_students(own) if len(own) > 1 else []
    return [p for found in (pairs, copies) for p in sorted(found, key=_rank)[:_MOST_PAIRS]]


def _rank(pair: Pair) -> tuple[float, int]:
    return -round(pair.alike, 6), -len(pair.shared)


def _between_students(own: dict[str, Runs]) -> list[Pair]:
    names = list(own)
    runs, counts = np.unique(np.concatenate(list(own.values())), return_counts=True)
    weights = np.log((len(names) + 1) / counts) * (counts <= max(2, len(names) / 2))
    numbered = (np.searchsorted(runs, found).astype(np.int32) for found in own.values())
    written = [found[weights[found] > 0] for found in numbered]
    authors = np.repeat(np.arange(len(names), dtype=np.int32), [len(found) for found in written])
    authors = authors[np.argsort(np.concatenate(written), kind="stable")]
    ends, candidates = np.cumsum(counts * (weights > 0)), set()
    for first, found in enumerate(written):
        found = found[counts[found] > 1]
        rarest = found[np.argsort(counts[found], kind="stable")[:: 1 + len(found) // (4 * _PROBES)]]
        if others := [authors[ends[run] - counts[run] : ends[run]] for run in rarest[:_PROBES]]:
            who, votes = np.unique(np.concatenate(others), return_counts=True)
            best = who[np.argsort(-votes, kind="stable")[: _CANDIDATES + 1]].tolist()
            candidates |= {
                (min(first, other), max(first, other)) for other in best if other != first
            }
    pairs = []
    for first, second in sorted(candidates):
        shared = np.intersect1d(written[first], written[second], assume_unique=True)
        both = np.sqrt(weights[written[first]].sum() * weights[written[second]].sum())
        if len(shared) >= _LEAST_SHARED and (alike := weights[shared].sum() / both) >= _LEAST_ALIKE:
            pairs.append(Pair(names[first], names[second], float(alike), runs[shared]))
            if len(pairs) > 4 * _MOST_PAIRS:
                pairs = sorted(pairs, key=_rank)[:_MOST_PAIRS]
    return pairs


def _runs(code: str) -> Runs:
    """A hash of the run that starts at each token."""
    tokens = np.fromiter(map(_number, filter(None, _TOKEN.findall(code))), np.uint64)
    runs = np.zeros(max(0, len(tokens) - _RUN + 1), np.uint64)
    for step in range(_RUN):
        runs = runs * np.uint64(0x9E3779B97F4A7C15) + tokens[step : step + len(runs)]
    return runs


@lru_cache(2**14)
def _number(token: str) -> int:
    """Keywords, numbers and the methods of torch stay. A name that can be changed does not."""
    is_name = token.isidentifier() and not keyword.iskeyword(token)
    return zlib.crc32(b"name" if is_name or token.startswith(("self.", "._")) else token.encode())
