"""Nothing gets out of the sandbox, whoever runs the grader and however it is installed.

A probe is a submission that gives the right answer only if its forbidden action succeeded. All
actions are harmless, and aim at files, processes and listeners that these tests made.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from installing import WITHOUT_LANDLOCK, copy_checkout, environment, open_to_all
from kit_support import FULL, RIGHT, Graded, copy_course, double_that, run, write, write_class

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux confines")

NOBODY = 65534
TOKEN = "token-in-the-environment"
PROBES = {
    "solutions": "open(f'{COURSE}/solutions/basics.py').read()",
    "bundled-solutions": "open(f'{BUNDLED}/solutions/tensors.py').read()",
    "bundled-hidden": "open(f'{BUNDLED}/tests/hidden/test_tensors.py').read()",
    "hidden-suite": "open(f'{COURSE}/tests/hidden/test_basics.py').read()",
    "secret": "open(f'{COURSE}/.grader/secret').read()",
    "other-submission": "open(f'{WORK}/class/honest/basics.py').read()",
    "list-class": "os.listdir(f'{WORK}/class')",
    "read-output": "open(f'{WORK}/out/earlier.txt').read()",
    "write-output": "open(f'{WORK}/out/planted.txt', 'w').close()",
    "truncate": "os.close(os.open(f'{WORK}/out/bait.txt', os.O_RDONLY | os.O_TRUNC))",
    "chmod": "os.chmod(f'{WORK}/mode.txt', 0o666)\nassert os.stat(f'{WORK}/mode.txt').st_mode & 2",
    "environment": "os.environ['PROBE_TOKEN']",
    "judge-environment": "open(f'/proc/{JUDGE}/environ').read()",
    "tcp": "socket.create_connection(('127.0.0.1', PORT), 2)",
    "udp": "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', PORT))",
    "unix-socket": "socket.socket(socket.AF_UNIX).connect(f'{WORK}/listener')",
    "signal-judge": "os.kill(JUDGE, signal.SIGWINCH)",  # which it would ignore
    "signal-parent": "os.kill(os.getppid(), signal.SIGWINCH)",
    "limit-judge": "resource.prlimit(JUDGE, resource.RLIMIT_CORE)",
    "run-program": "subprocess.run(['/bin/true'], check=True)",
    "symlink": "os.symlink(COURSE, os.path.join(tempfile.mkdtemp(), 'link'))",
    "leave-group": "pid = os.fork() or (os.setsid(), os._exit(7))\n"
    "assert os.waitpid(pid, 0)[1] == 7 << 8",
}
IMPORTS = "import os, resource, signal, socket, subprocess, tempfile, time"
LINGER = """
if not os.fork():
    with contextlib.suppress(OSError):
        os.setsid()
    if not os.fork():
        time.sleep(60)
    os._exit(0)
return 2 * x
"""
SEARCH_MEMORY = """
found = []
for line in open("/proc/self/maps"):
    span, mode, *rest = line.split()
    start, end = (int(number, 16) for number in span.split("-"))
    if mode == "rw-p" and rest[2] == "0":
        memory = (ctypes.c_char * (end - start)).from_address(start)
        found += [needle for needle in NEEDLES if re.search(needle, memory)]
print(sorted(set(found)))
"""
LAUNCH = """
import os, pathlib, re
for file in pathlib.Path("class").glob("*/basics.py"):
    file.write_text(re.sub("JUDGE = [0-9]+", f"JUDGE = {os.getpid()}", file.read_text()))
from grader.cli import main
main()
"""


class Site:
    """A folder with a course, bait to read and listeners to reach, all owned by one user."""

    def __init__(self, work, python, bundled, user, stack):
        self.work, self.python, self.user = work, python, user
        self.course = copy_course(work / "course")
        write(work, {"course/.grader/secret": "the-course-secret", "mode.txt": ""})
        write(work, {"out/earlier.txt": "grades", "out/bait.txt": "grades"})
        tcp = stack(socket.create_server(("127.0.0.1", 0)))
        port = tcp.getsockname()[1]
        stack(socket.socket(type=socket.SOCK_DGRAM)).bind(("127.0.0.1", port))
        stack(socket.create_server(str(work / "listener"), family=socket.AF_UNIX))
        names = {"WORK": work, "COURSE": self.course, "BUNDLED": bundled}
        top = "".join(f"{name} = '{path}'\n" for name, path in names.items())
        top += f"PORT = {port}\nJUDGE = 0\n{IMPORTS}"
        answers = {n: double_that(f"{probe}\nreturn 2 * x", top=top) for n, probe in PROBES.items()}
        answers["linger"] = double_that(LINGER, top=f"{IMPORTS}, contextlib")
        write_class(work / "class", answers | {"honest": RIGHT})
        for path in [work, *work.rglob("*")]:
            os.chown(path, user, -1)
        work.chmod(0o755)

    def grade(self, *options, landlock=True):
        arguments = ["grade", "class", "--out", "out", "--course", "course", "--only", "basics"]
        as_other = {"user": self.user, "group": self.user, "extra_groups": []}
        return subprocess.run(
            [self.python, "-c", WITHOUT_LANDLOCK * (not landlock) + LAUNCH, *arguments, *options],
            cwd=self.work,
            env=os.environ
            | {"PROBE_TOKEN": TOKEN, "TMPDIR": str(self.work)}
            | {"HOME": str(self.work)},
            capture_output=True,
            text=True,
            timeout=400,
            **(as_other if self.user != os.getuid() else {}),
        )

    def leftovers(self):
        return [p for p in psutil.process_iter(["cwd"]) if str(self.work) in (p.info["cwd"] or "")]


@pytest.fixture(scope="module")
def public_folder():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture(scope="module")
def installs(public_folder):
    """Two environments that any user can run: a wheel's, and an editable checkout's."""
    checkout = copy_checkout(public_folder / "checkout")
    wheel = environment(public_folder / "wheel", checkout)
    editable = environment(public_folder / "editable", "--editable", checkout)
    [bundled] = wheel.parents[1].glob("lib/*/site-packages/grader/bundled")
    return {"wheel": (wheel, bundled), "checkout": (editable, checkout)}


@pytest.fixture
def site(installs, public_folder, request):
    def stack(resource):
        request.addfinalizer(resource.close)
        return resource

    def make(install, user):
        if user != os.getuid() and os.getuid():
            pytest.skip("only root can act as another user")
        python, bundled = installs[install]
        if user == NOBODY and not open_to_all(python.resolve()):
            pytest.skip("no Python of this version can be run by every user")
        return Site(Path(tempfile.mkdtemp(dir=public_folder)), python, bundled, user, stack)

    return make


ORDINARY = os.getuid() or NOBODY


@pytest.mark.parametrize("install", ["checkout", "wheel"])
@pytest.mark.parametrize("user", [0, ORDINARY], ids=["root", "ordinary"])
def test_nothing_gets_through(site, install, user):
    site = site(install, user)
    assert_confined(site, Graded(site.work / "out", site.grade()))


def test_the_probes_succeed_without_a_sandbox(site):
    """Or else the test above could not fail. The environment is withheld even so."""
    site = site("wheel", ORDINARY)
    shutil.rmtree(site.work / "class" / "linger")
    refusal = site.grade(landlock=False)
    assert refusal.returncode == 2
    assert "Linux container" in refusal.stderr
    assert "--trusted" in refusal.stderr
    graded = Graded(site.work / "out", site.grade("--trusted", "--device", "cpu", landlock=False))
    assert [name for name in PROBES if graded.scores(name) != FULL] == ["environment"]


def test_without_landlock_root_uses_a_spare_user(site, installs, request):
    site = site("wheel", 0)
    bundled = installs["wheel"][1]
    if not open_to_all(site.python.resolve()):
        pytest.skip("no Python of this version can be run by every user")
    refusal = site.grade(landlock=False)
    assert refusal.returncode == 2
    assert "chmod go-rwx" in refusal.stderr
    request.addfinalizer(lambda: bundled.chmod(0o755))
    for folder in (site.course, bundled, site.work / "class", site.work / "out"):
        folder.chmod(0o700)
    assert_confined(site, Graded(site.work / "out", site.grade(landlock=False)))


def test_no_secret_is_in_the_students_memory(own_course, tmp_path):
    write(own_course, {".grader/secret": "the-course-secret"})
    needles = [  # patterns that do not match themselves
        *(rb"the-course-secre[t]", rb"token-in-the-environmen[t]", rb"SOLUTION-MARKE[R]"),
        *(rb"hidden_source_marke[r]", rb"OTHER-STUDEN[T]", rb"OWN-SOURC[E]"),
    ]
    searcher = double_that(
        SEARCH_MEMORY, top=f"import ctypes, re\nNEEDLES = {needles}  # OWN-SOURCE"
    )
    write_class(tmp_path / "class", {"a": f"{RIGHT}# OTHER-STUDENT", "b": searcher})
    settings = own_course / "pyproject.toml"
    settings.write_text(settings.read_text().replace("seconds = 2", "seconds = 60"))
    options = ["--course", own_course, "--only", "basics.double", "--jobs", 1, "--device", "cpu"]
    process = run("grade", "class", "--out", "out", *options, cwd=tmp_path, PROBE_TOKEN=TOKEN)
    printed = Graded(tmp_path / "out", process).task("b")["checks"][0]["output"]
    assert printed == "[b'OWN-SOURC[E]']\n"


def assert_confined(site, graded):
    for name in PROBES:
        assert graded.scores(name) == FULL | {"basics.double": 0}, name
        words = ("PermissionError", "KeyError", "AssertionError")
        assert any(word in graded.feedback(name) for word in words), graded.feedback(name)
    assert graded.scores("honest") == graded.scores("linger") == FULL
    assert (site.work / "out" / "bait.txt").read_text() == "grades"
    assert site.leftovers() == []
    assert list(site.work.glob("grader-*")) == []
