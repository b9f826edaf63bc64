import re
import subprocess
import sys

import pandas as pd
import pytest

import jaxrl_fa as fa
from jaxrl_fa.cli.learners import read_learners


def numbers_of(result):
    """The printed row of its one learner, from the first number on."""
    return re.search(r"[\d.]+ ± .*", fa.stats.as_text(fa.summary(result)))[0]


def test_run_prints_what_python_gives(command, tmp_path):
    arguments = "riverswim(4, model=mnl)", "-l", "ucrl2(bonus=0.5)", "--steps", "1e3", "--seeds", 8, "--seed", 2
    code, output = command("run", *arguments, "--figure", tmp_path / "regret.pdf", "--table", tmp_path / "t.csv")
    result = fa.run(fa.instances.riverswim(4, "mnl"), fa.learners.UCRL2(bonus=0.5), 1000, 8, seed=2, progress=False)
    assert code == 0
    assert numbers_of(result) in output.out
    assert "100%" in output.err
    (row,) = pd.read_csv(tmp_path / "t.csv").itertuples()
    assert row.gap_regret == pytest.approx(result.gap_regret.values[..., -1].mean(), rel=1e-12)
    assert (row.instance, row.learner, row.constants) == (arguments[0], arguments[2], "tuned")
    assert (tmp_path / "regret.pdf").read_bytes().startswith(b"%PDF")


@pytest.fixture
def machine(tmp_path):
    rows = [
        "new,use,new,0.9,1",
        "new,use,$wo\x1brn_,0.1,1",
        "$wo\x1brn_,use,$wo\x1brn_,1,0.2",
        "$wo\x1brn_,mend,new,1,-1",
    ]
    (tmp_path / "machine.csv").write_text("\n".join(["state,action,next_state,probability,reward", *rows]))
    return tmp_path / "machine.csv"


def test_solve_a_file(command, machine, tmp_path):
    code, output = command("solve", machine, "--figure", tmp_path / "solution.svg")
    assert code == 0
    assert "communicating" in output.out
    assert f"mend {9 / 11:.9g}" in output.out
    assert "\x1b" not in output.out
    assert (tmp_path / "solution.svg").exists()


def test_a_file_in_another_encoding(command, machine):
    machine.write_text(machine.read_text().replace("mend", "réparer"), encoding="cp1252")
    assert "encoding" in command("solve", machine)[0]
    assert "réparer" in command("solve", machine, "--read", "encoding=cp1252")[1].out


def test_solve_in_the_other_settings(command):
    assert "26.244" in command("solve", "forest", "--gamma", 0.9, "--method", "linear_program")[1].out
    assert "10.93" in command("solve", "forest", "--horizon", 3)[1].out
    assert "pass one of them" in command("solve", "forest", "--horizon", 3, "--gamma", 0.9)[0]


def test_run_a_file(command, machine):
    code, output = command("run", machine, "--steps", 500, "--seeds", 4)
    result = fa.run(fa.load_mdp(machine), fa.learners.UCRL2(), 500, 4, progress=False)
    assert code == 0
    assert numbers_of(result) in output.out


def test_demo(command, tmp_path):
    code, output = command("demo", "--steps", 500, "--seeds", 4, "--figure", tmp_path / "demo.png")
    assert code == 0
    assert [output.out.count(name) for name in ("LSCVIUCB", "UCLKC", "UCMNLK", "UCRL2")] == [1, 1, 1, 3]
    assert (tmp_path / "demo.png").read_bytes().startswith(b"\x89PNG")


def test_run_in_another_setting_with_noisy_rewards(command):
    flags = "--horizon", 20, "--unknown-rewards", "--reward-noise", "Bernoulli", "--steps", 1000, "--seeds", 8
    code, output = command("run", "riverswim", *flags)
    mdp, options = fa.instances.riverswim().with_noise("bernoulli"), {"known_rewards": False, "progress": False}
    result = fa.run(mdp, fa.learners.UCBVI(), 1000, 8, setting=fa.FiniteHorizon(20), **options)
    assert code == 0
    assert numbers_of(result) in output.out


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own (1)")
    (folder / "broken.py").write_text("import math\n\nmath.sqrt(-1)\n")
    (folder / "empty.py").write_text("from jaxrl_fa.learners import Learner\n")
    (folder / "json.py").write_text(
        "from __future__ import annotations\n"
        "import jaxrl_fa as fa\n"
        "class Right(fa.learners.Learner):\n"
        "    often: float = 0.5\n"
        "    def act(self, view, memory, now):\n"
        "        return (now.uniform() < self.often).astype(int)\n"
    )
    faults = {"Typo": "now.stat", "Branch": "1 if now.state else 0", "Words": "'left'", "Wild": "now.state + 7"}
    (folder / "faulty.py").write_text(
        "from jaxrl_fa.learners import Learner\n"
        + "".join(f"class {k}(Learner):\n    def act(self, view, memory, now): return {v}\n" for k, v in faults.items())
    )
    (folder / "unread.py").write_text("\ndef f(:\n")
    return folder


def test_tune_and_run_an_own_learner(command, own, tmp_path):
    arguments = "riverswim", "-l", f"{own}/json.py:Right(often=[0, 0.6, 1])", "--steps", 300, "--seeds", 8
    code, output = command("tune", *arguments, "--budget", 64, "--figure", tmp_path / "tuning.png")
    assert code == 0
    assert "Right on riverswim: often=1 is the best of 3" in output.out
    assert "of the search's 64 runs" in output.out
    assert "edge of the grid" in output.out
    assert "Right, tuned" in output.out
    assert (tmp_path / "tuning.png").read_bytes().startswith(b"\x89PNG")
    code, output = command("run", *arguments)
    assert code == 0
    assert all(f"Right, often={value} " in output.out for value in (0, 0.6, 1))
    assert hasattr(sys.modules["json"], "dumps")


def test_a_failed_learner_costs_the_others_nothing(command, own, tmp_path):
    learners = "-l", f"{own}/faulty.py:Wild", "-l", f"{own}/json.py:Right(often=1)"
    code, _ = command("run", "riverswim", *learners, "--steps", 300, "--seeds", 8, "--table", tmp_path / "t.csv")
    assert "8 of 16 runs failed" in code
    assert "Left out: Wild." in code
    assert pd.read_csv(tmp_path / "t.csv").set_index("learner").gap_regret.to_dict() == {"Right(often=1)": 0}


def test_a_list_is_a_sweep_only_for_a_number():
    texts = ["FixedPolicy(policy=[1, 0])", "psrl(bonus=[1, 2])", "PSRL(bonus=[3])", "SampledUCLKC(redraw=[2, inf])"]
    fixed, first, second, endless = read_learners(texts).values()
    assert fixed.policy == [1, 0]
    assert [point.bonus for point in first.learners + second.learners] == [1, 2, 3]
    assert [point.redraw for point in endless.learners] == [2, float("inf")]


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        ("missing.py:Right", "There is no file"),
        ("broken.py:Right", "broken.py, line 3: ValueError"),
        ("unread.py:Right", "unread.py, line 2: SyntaxError"),
        ("faulty.py:Typo", "faulty.py, line 3: AttributeError"),
        ("faulty.py:Branch", "faulty.py, line 5: TracerBoolConversionError"),
        ("faulty.py:Words", "a method of Words may return the wrong kind"),
        ("empty.py:Right", "holds no learner"),
        ("json.py", "must name a learner"),
        ("json.py:Left", "There is no learner 'Left'; choose from Right"),
        ("json.py:Right(rarely=1)", "it takes often"),
        ("json.py:Right", "no bonus, so it needs a sweep over often"),
        ("json.py:Right(often=[1, much])", "often[1] must be a number"),
    ],
)
def test_a_mistake_with_an_own_learner_is_one_line(command, own, learner, message):
    code, _ = command("tune", "riverswim", "-l", f"{own}/{learner}")
    assert message in code
    assert "\n" not in code


def test_a_plus_in_a_name_counts(command):
    code, _ = command("run", "riverswim", "-l", "uclk+")
    assert "UCLKPlus does not learn under AverageReward" in code


def test_list(command):
    _, output = command("list")
    for name in [*fa.instances.__all__, *(kind.__name__ for kind in fa.learners.BUILT_IN)]:
        assert f"  {name}(" in output.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rivers"], "There is no instance 'rivers'; did you mean riverswim?"),
        (["riverswim(length=3)"], "it takes states, model"),
        ([], "Missing argument"),
        (["riverswim", "--step", "3"], "No such option: --step"),
        (["riverswim", "--steps", "lots"], "--steps"),
        (["riverswim", "--seeds", "1,000"], "--seeds must be a whole number"),
        (["riverswim", "--seeds", "1.5"], "--seeds must be a whole number"),
        (["riverswim", "-l", "UCRL2(bonsu=1)"], "no parameter 'bonsu'; did you mean bonus?"),
        (["riverswim", "-l", "UCRL2(bonus=1, bonus=2)"], "bonus is given twice"),
        (["grid_world(slip=1/3)"], "Cannot read the instance"),
        (["riverswim(states=[])"], "has 0 points"),
        (["riverswim", "--final-state"], "add --out"),
        (["riverswim", "--scheduler", ""], "--scheduler is empty"),
        (["a.csv", "--table", "./a.csv"], "would overwrite the model"),
        (["riverswim", "--steps", "2e9", "--figure", "a.jpg"], "must end in .png"),
        ([f"garnet(seed={list(range(37))})", "--steps", "2e9", "--figure", "a.png"], "37 panels"),
        (["missing.csv"], "No such file"),
        (["riverswim(3"], "Cannot read the instance"),
        (["riverswim(print(1))"], "Cannot read the instance"),
        (["riverswim", "-l", "UCRL2(bonus=-1)"], "bonus of UCRL2 must lie in"),
        (["riverswim", "--steps", "0"], "steps must be a whole number"),
        (["riverswim", "--figure", "nowhere/a.png"], "does not exist"),
        (["riverswim", "--steps", "2e9", "--table", "a.xlsx"], "--table a.xlsx must end in .csv, .md or .tex"),
        (["riverswim", "--steps", "2e9", "--table", "nowhere/a.csv"], "the folder nowhere does not exist"),
    ],
)
def test_a_mistake_is_one_line(command, arguments, message):
    code, _ = command("run", *arguments)
    assert message in code
    assert "\n" not in code


def test_help_does_not_load_jax():
    loaded = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "jaxrl_fa", "tune", "--help"], capture_output=True
    )
    assert b"--budget" in loaded.stdout
    assert b"--known-rewards" in loaded.stdout
    assert b"jaxlib" not in loaded.stderr
