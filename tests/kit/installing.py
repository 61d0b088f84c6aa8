"""Installing the project into new environments, without a network."""

import os
import shutil
import site
import subprocess
import sys
from pathlib import Path

from kit_support import ROOT

WITHOUT_LANDLOCK = """
import errno, pyseccomp
rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
rules.add_rule(pyseccomp.ERRNO(errno.ENOSYS), "landlock_create_ruleset")
rules.load()
"""  # code after which a process and its children see a kernel that has none


def copy_checkout(folder):
    skip = shutil.ignore_patterns(".*", "__pycache__", "demo-reports", "dist")
    return shutil.copytree(ROOT, folder, ignore=skip)


def open_to_all(file):
    return all(path.stat().st_mode & 0o001 for path in [file, *file.parents])


def environment(folder, *requirement):
    """A virtual environment with this one's libraries and `requirement`. Returns its Python."""
    name = f"python{sys.version_info.major}.{sys.version_info.minor}"
    pythons = [Path(sys.executable).resolve(), Path("/usr/bin", name)]
    base = next((p for p in pythons if p.exists() and open_to_all(p)), pythons[0])
    subprocess.run([base, "-m", "venv", "--without-pip", folder], check=True)
    skip = shutil.ignore_patterns("*torchgrader*", "grader")
    libraries = folder / "lib" / name / "site-packages"
    shutil.copytree(
        site.getsitepackages()[0], libraries, ignore=skip, copy_function=_link, dirs_exist_ok=True
    )
    python = folder / "bin" / "python"
    options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([python, "-m", "pip", "install", *options, *requirement], check=True)
    return python


def _link(source, target):
    same_disk = os.stat(source).st_dev == os.stat(os.path.dirname(target)).st_dev
    (os.link if same_disk else shutil.copy2)(source, target)
