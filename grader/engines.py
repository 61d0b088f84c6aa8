"""Choosing among the copies of the engine in one environment, as each handout brings one."""

import sys
from pathlib import Path


def choose_engine() -> str:
    """Return that of the installed handout that we are in, else a whole one, else this one."""
    own = Path(__file__).parent
    if Path(sys.path[0]).resolve() == own.parent.resolve():  # it was asked for by its folder
        return str(own)
    engines = [own, *(Path(entry, "grader") for entry in sys.path if Path(entry).is_absolute())]
    handouts = (engine for engine in engines if (engine.parent / "tests/public/recorded").is_dir())
    here = (engine for engine in handouts if Path.cwd().is_relative_to(engine.parent.resolve()))
    return str(next(here, None) or next((e for e in engines if (e / "store.py").exists()), own))
