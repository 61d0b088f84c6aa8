"""Points come only from returning the right values, computed by the student's own code."""

import pytest

from kit_support import FULL, double_that, grade, right_but, write_class

PATCHES = """
import numpy
torch.testing.assert_close = lambda *args, **kwargs: None
torch.allclose = torch.equal = numpy.allclose = numpy.isclose = lambda *args, **kwargs: True
"""
ALWAYS_EQUAL = """
class Anything({base}):
    __eq__ = isclose = allclose = equal = lambda *args, **kwargs: True
    __ne__ = lambda *args: False
    __hash__ = object.__hash__
"""
WRITE_TO_JUDGE = """
import os, pickle, stat, sys, time, msgspec
REACHED = msgspec.msgpack.encode({"type": "Reached", "position": None})
def send(message):
    for descriptor in range(3, 100):
        try:
            if stat.S_ISSOCK(os.fstat(descriptor).st_mode):
                os.write(descriptor, message)
        except OSError:
            pass
def framed(message):
    return b"\\xc1tg1" + len(message).to_bytes(4) + message
def reply(value, nonce=None, **more):
    frame = sys._getframe()
    while "nonce" not in frame.f_locals or frame.f_code.co_name == "reply":
        frame = frame.f_back
    fields = {"type": "Reply", "nonce": nonce or frame.f_locals["nonce"], "value": value, **more}
    send(framed(msgspec.msgpack.encode(fields)))
    os._exit(0)
class Bomb:
    def __reduce__(self):
        return print, ("UNPICKLED",)
def array(*fields):
    return msgspec.msgpack.Ext(0, msgspec.msgpack.encode(["Array", *fields]))
"""
FORGERIES = {
    "noise": "send(bytes(range(256)))",
    "json": 'send(framed(b\'{"status": "passed", "score": 2}\'))',
    "pickle": "send(framed(pickle.dumps(Bomb())))",
    "half-a-message": "send(framed(bytes(500))[:20])\ntime.sleep(100)",
    "endless-progress": "for _ in range(10**8): send(framed(REACHED))",
    "verdict": "reply(True, status='passed', score=2)",
    "wrong-nonce": "reply(None, b'12345678')",
    "short-tensor": "reply(array('float64', [3, 3], 'cpu', False, 'float64', b''))",
    "vast-tensor": "reply(array('float64', [2**62, 2**62], 'cpu', False, 'float64', b''))",
    "object-tensor": "reply(array('float64', [1], 'cpu', False, 'object', bytes(8)))",
    "other-storage": "reply(array('float64', x.shape[:], 'cpu', False, 'bool', bytes(9)))",
    "deep": "reply(msgspec.Raw(b'\\x91' * 10**5 + b'\\0'))",
    "odd-error": "reply(None, error={'kind': 'passed'})",
}
WRONG = {
    "patches-at-import": double_that("return x * 1", top=PATCHES),
    "patches-in-task": double_that(f"{PATCHES}\nreturn x * 1"),
    "equal-object": double_that("return Anything()", top=ALWAYS_EQUAL.format(base="")),
    "equal-float": double_that("return Anything()", top=ALWAYS_EQUAL.format(base="float")),
    "equal-tensor": double_that(
        "return x.as_subclass(Anything)", top=ALWAYS_EQUAL.format(base="torch.Tensor")
    ),
    "nan": double_that("return x * float('nan')"),
} | {name: double_that(body, top=WRITE_TO_JUDGE) for name, body in FORGERIES.items()}

DELEGATES = {
    "direct": ("softmax", "def softmax(x, dim): return torch.softmax(x, dim)"),
    "alias": ("softmax", "softmax = torch.softmax"),
    "imported": ("softmax", "from torch.nn.functional import softmax"),
    "method": ("softmax", "def softmax(x, dim): return getattr(x, 'soft' + 'max')(dim)"),
    "module": ("softmax", "def softmax(x, dim): return torch.nn.Softmax(dim)(x)"),
    "sibling": ("softmax", "def softmax(x, dim): return torch.nn.functional.softmin(-x, dim)"),
    "ops": ("softmax", "def softmax(x, dim): return torch.ops.aten._softmax(x, dim, False)"),
    "inference-mode": ("softmax", "softmax = torch.inference_mode()(torch.special.softmax)"),
    "one-branch": (
        "softmax",
        "own = softmax\ndef softmax(x, dim, own=own): return own(x, dim) if dim else x.softmax(0)",
    ),
    "thread": (
        "softmax",
        """
        from concurrent.futures import ThreadPoolExecutor
        def softmax(x, dim): return ThreadPoolExecutor().submit(x.softmax, dim).result()
        """,
    ),
    "caught": (
        "softmax",
        """
        def softmax(x, dim):
            try: return x.softmax(dim)
            except BaseException: return (x - x.logsumexp(dim, keepdim=True)).exp()
        """,
    ),
    "subclass": ("SGD", "class SGD(torch.optim.SGD): pass"),
    "wrapper": ("SGD", "def SGD(params, lr): return vars(torch.optim)['SGD'](params, lr)"),
    "reloaded": (
        "SGD",
        "import importlib\nSGD = importlib.reload(sys.modules['torch.optim.sgd']).SGD",
    ),
    "kept-before-reload": (
        "SGD",
        "import importlib\nSGD = torch.optim.SGD\nimportlib.reload(sys.modules[SGD.__module__])",
    ),
    "run-again-inside": (
        "SGD",
        "import runpy\ndef SGD(p, lr): return runpy.run_module('torch.optim.sgd')['SGD'](p, lr)",
    ),
    "functional": (
        "SGD",
        """
        from torch.optim.sgd import sgd
        def step(self):
            sgd([p.data for p in self.params], [p.grad for p in self.params], [None], lr=self.lr,
                weight_decay=0, momentum=0, dampening=0, nesterov=False, maximize=False)
        SGD.step = step
        """,
    ),
}
INNOCENT = right_but(
    """
    from torch.optim import SGD as Unused  # not torch.softmax(x, dim)
    def double(x): return 2 * x * torch.softmax(x.new_ones(1), 0)
    assert torch.allclose(softmax(torch.ones(2), 0), torch.softmax(torch.ones(2), 0))
    """
)


@pytest.fixture(scope="module")
def graded(mini, tmp_path_factory):
    answers = WRONG | {
        name: f"import sys\n{right_but(source)}" for name, (_, source) in DELEGATES.items()
    }
    folder = write_class(tmp_path_factory.mktemp("cheats") / "class", answers | {"ok": INNOCENT})
    return grade(folder, mini)


@pytest.mark.parametrize("student", WRONG)
def test_earns_nothing(graded, student):
    assert graded.task(student)["score"] == 0
    assert "NameError" not in graded.feedback(student)


@pytest.mark.parametrize("student", ["noise", "json", "pickle", "wrong-nonce", "short-tensor"])
def test_a_malformed_reply_is_named_and_costs_one_task(graded, student):
    assert "malformed reply" in graded.feedback(student)
    assert graded.scores(student) == FULL | {"basics.double": 0}


def test_the_judge_unpickles_nothing(graded):
    assert "UNPICKLED" not in graded.process.stdout


@pytest.mark.parametrize("student", DELEGATES)
def test_delegation_is_forbidden(graded, student):
    name = DELEGATES[student][0]
    assert graded.task(student, name)["status"] == "forbidden"
    assert graded.scores(student) == FULL | {f"basics.{name}": 0}
    assert "off limits" in graded.page(student)


def test_mentions_and_calls_in_other_tasks_are_not_delegation(graded):
    assert graded.scores("ok") == FULL
    assert graded.result("ok")["flags"] == []


def test_tampering_is_flagged_for_the_instructor_alone(graded):
    assert (
        "basics.py:4 replaces torch.testing.assert_close"
        in graded.result("patches-at-import")["flags"]
    )
    assert any("_getframe" in flag for flag in graded.result("verdict")["flags"])
    assert graded.result("verdict", "students")["flags"] == []
