import importlib
import os
import subprocess
import sys

import numpy as np
import pytest

import jaxrl_fa as fa
from jaxrl_fa.storage.fingerprints import digest, fingerprint

CELL = """
import dataclasses, enum, functools, logging, threading
from typing import NamedTuple
import jax, jax.numpy as jnp, numpy as np, optax, pandas as pd
from jax.numpy import tanh as squash
import jaxrl_fa as fa

SCALE, UNUSED = 2.0, 1
TABLE, FRAME = np.arange(5000.0), pd.DataFrame({"x": [0.25]})
OPTIONS = {"modes": {"fast", "slow", "odd"}, "lock": threading.Lock(), "log": logging.getLogger("mine")}
OPTIMISER, KEY, RIVER = optax.sgd(0.125), jax.random.key(11), fa.instances.riverswim(4)

class Mode(enum.Enum):
    ON = 21

@dataclasses.dataclass
class Config:
    depth: int

CONFIG = Config(31)

class Memory(NamedTuple):
    total: jnp.ndarray

    def twice(self):
        return 41 * self.total

def doubled(function):
    @functools.wraps(function)
    def wrapper(x):
        return 51 * function(x)
    return wrapper

@jax.jit
@doubled
def helper(x, shift=61):
    return squash(x) * SCALE + shift if x else helper(x)

def adder(amount):
    return lambda x: x + amount

add, power = adder(71), jax.jit(functools.partial(pow, 81))

class Base(fa.learners.Learner):
    limit = 91

    @property
    def level(self):
        return 101

    @staticmethod
    def fixed():
        return 111

class Mine(Base):
    bonus: float = fa.learners.number(1.0)

    def act(self, view, memory, now):
        read = [TABLE[i] for i in range(2)], OPTIONS, OPTIMISER, KEY, RIVER, FRAME, Mode.ON, CONFIG.depth
        return helper(add(power(Memory(read).twice()))) + jnp.sin(self.level)
"""


def of_cell(text):
    namespace = {"__name__": "__main__"}
    exec(text, namespace)
    return fingerprint(namespace["Mine"])


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("= 2.0", "= 2.5", "SCALE"),
        ("np.arange(5000.0)", "np.where(np.arange(5000) == 2500, 0, np.arange(5000.0))", "TABLE"),
        ("0.25", "0.5", "FRAME"),
        ('"odd"', '"even"', "OPTIONS"),
        ("0.125", "0.5", "OPTIMISER"),
        ("key(11)", "key(12)", "KEY"),
        ("riverswim(4)", "riverswim(4, small_reward=0.1)", "RIVER"),
        ("21", "22", "Mode"),
        ("31", "32", "CONFIG"),
        ("41", "42", "Memory.twice"),
        ("51", "52", "helper"),
        ("61", "62", "helper'"),
        ("tanh as", "sinh as", "helper'"),
        ("71", "72", "adder.<locals>.<lambda>"),
        ("81", "82", "Mine.act"),
        ("91", "92", "Base"),
        ("101", "102", "Base.level"),
        ("111", "112", "Base.fixed"),
        ("jnp.sin", "jnp.cos", "Mine.act"),
        ("jnp.sin", "np.sin", "Mine.act"),
    ],
)
def test_a_change_in_anything_that_a_learner_reaches_is_named(old, new, named):
    before, after = of_cell(CELL), of_cell(CELL.replace(old, new))
    assert before[named] != after[named]


def test_comments_line_numbers_and_unread_globals_change_nothing():
    edited = CELL.replace("2.0, 1", "2.0, 5").replace("        read =", "        # Why.\n\n        read =")
    assert of_cell("\n\n" + edited) == of_cell(CELL)


def test_a_script_in_a_new_process_agrees_with_a_cell(tmp_path):
    report = "from jaxrl_fa.storage.fingerprints import digest, fingerprint; print(digest(fingerprint(Mine)))"
    (tmp_path / "mine.py").write_text(CELL + report)
    environment = os.environ | {"PYTHONHASHSEED": "12345"}
    printed = subprocess.check_output([sys.executable, tmp_path / "mine.py"], env=environment, text=True)
    assert printed.strip() == digest(of_cell(CELL))


@pytest.mark.parametrize(
    "cell",
    [
        "import own_tools\ndef Mine(): return own_tools.rate()",
        "def Mine():\n    import own_tools\n    return own_tools.rate()",
        "def Mine():\n    from own_tools import rate\n    return rate()",
    ],
)
def test_an_own_module_counts_as_it_was_imported(cell, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "own_tools", raising=False)
    (tmp_path / "own_tools.py").write_text("def rate(): return 1")
    before = of_cell(cell)
    (tmp_path / "own_tools.py").write_text("def rate(): return 1000")
    assert of_cell(cell) == before
    importlib.reload(sys.modules["own_tools"])
    assert of_cell(cell)["rate"] != before["rate"]


def test_each_array_and_keyword_of_a_model_counts():
    mdp = fa.instances.random_mnl(4, 2, dim=3)
    given = {"features": mdp.features, "theta": mdp.theta, "rewards": mdp.rewards, "successors": mdp.successors}
    changes = [{name: np.nextafter(given[name], 9)} for name in ("features", "theta", "rewards")]
    changes += [{}, {"start": 1}, {"reward_noise": 0.1}, {"successors": mdp.successors[..., ::-1]}]
    changes += [{"allowed": np.arange(8).reshape(4, 2) > 0}]
    digests = {digest(fingerprint(fa.MNLMDP(**given | change))) for change in changes}
    assert len(digests) == len(changes)
    assert digest(fingerprint(fa.MNLMDP(**given))) in digests
