import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxrl_fa as fa
from jaxrl_fa.cli.calls import Entry
from jaxrl_fa.cli.models import read_models

MACHINE = "state,action,next_state,probability,reward\na,stay,a,1,0\na,go,b,1,0\nb,stay,b,1,0.25\nb,go,b,1,1\n"
LEARNER = """import jaxrl_fa as fa
class Right(fa.learners.Learner):
    often: float = 0.5
    settings = fa.AverageReward, fa.Discounted, fa.FiniteHorizon
    def act(self, view, memory, now):
        return (now.uniform() < self.often).astype(int)
"""
EXPERIMENT = """steps = 1e2
seeds = [3, 5]
table = "table.csv"

[instances."machine é"]
use = "data/machine.csv"
start = "b"

[learners.mine]
use = "mine.py:Right"
often = [0, 1]
"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my lab")
    (folder / "data").mkdir()
    (folder / "data" / "machine.csv").write_text(MACHINE)
    (folder / "mine.py").write_text(LEARNER)
    return folder


@pytest.fixture
def run_file(command, lab, tmp_path, monkeypatch):
    """From a folder that is not the file's."""
    monkeypatch.chdir(tmp_path)

    def call(text, *flags, name="run", encoding="utf-8"):
        (lab / "table.csv").unlink(missing_ok=True)
        (lab / "e.toml").write_bytes(text.encode(encoding))
        return command(name, lab / "e.toml", *flags)

    return call


def regrets(path):
    return pd.read_csv(path).set_index(["instance", "learner"]).regret.to_dict()


@pytest.mark.parametrize("text", [EXPERIMENT, "\ufeff" + EXPERIMENT.replace("\n", "\r\n")], ids=["plain", "Windows"])
def test_a_file_with_its_own_model_and_learner(run_file, lab, text):
    code, output = run_file(text)
    assert code == 0
    assert "over 2 seeds" in output.out
    # In state b, staying loses 0.75 a step.
    assert regrets(lab / "table.csv") == {("machine é", "mine, often=0"): 75, ("machine é", "mine, often=1"): 0}


def test_flags_override_the_file_even_at_their_defaults(run_file, lab):
    text = "gamma = 0.5\nknown_rewards = false\nreward_noise = 0.1\nseed = 4\n" + EXPERIMENT
    flags = "--steps", 10_000, "--horizon", 10, "--known-rewards", "--seed", 0, "--table", "here.csv", "--out", "out"
    assert run_file(text, *flags)[0] == 0
    assert list(regrets("here.csv").values()) == [7500, 0]
    assert not (lab / "table.csv").exists()
    facts = fa.load("out").attrs
    assert (facts["setting"], facts["base_seed"], facts["known_rewards"]) == ("FiniteHorizon(horizon=10)", 0, 1)


def test_names_on_the_command_line_choose_from_the_file(run_file, lab):
    others = '[instances.riverswim]\n[learners.UCRL2]\n[learners.still]\nuse = "mine.py:Right(often=0)"\n'
    assert run_file(EXPERIMENT + others, "machine é", "-l", "still")[0] == 0
    assert regrets(lab / "table.csv") == {("machine é", "still"): 75}


def test_the_options_reach_the_run(run_file, lab):
    options = 'out = "kept"\nfigure = "kept/a.svg"\nrecord = [10]\nwidth = 2\nseed = 7\ngamma = 0.5\nprogress = false\n'
    code, output = run_file(options + "known_rewards = false\n" + EXPERIMENT)
    result = fa.load(lab / "kept")
    assert (code, output.err) == (0, "")
    assert (result.step.values.tolist(), result.seed.values.tolist(), result.width.max()) == ([10, 100], [3, 5], 2)
    assert (result.setting, result.base_seed, result.known_rewards) == ("Discounted(gamma=0.5)", 7, 0)
    assert (lab / "kept" / "a.svg").exists()


def test_tune_takes_the_file_and_says_what_it_leaves(run_file, lab):
    code, output = run_file('budget = 16\nout = "searched"\nloglog = true\n' + EXPERIMENT, name="tune")
    assert code == 0
    assert "often=1 is the best of 2" in output.out
    assert "of the search's 16 runs" in output.out
    assert "tune does not use the file's loglog." in output.err
    assert [path.name for path in (lab / "searched").iterdir()] == ["tuning"]
    assert fa.load(lab / "searched" / "tuning").learner.values.tolist() == ["mine", "mine, tuned"]


def test_a_list_is_a_grid_of_instances_only_for_a_scalar():
    entries = [Entry("garnet(5, seed=[0, 1])"), Entry("riverswim", "river", {"states": [3, 4], "model": ["mnl"]})]
    models = read_models([*entries, Entry("inventory(demand=[0.5, 0.5])")], "")
    assert list(models) == [
        "garnet(states=5, seed=0)",
        "garnet(states=5, seed=1)",
        "river, states=3, model=mnl",
        "river, states=4, model=mnl",
        "inventory(demand=[0.5, 0.5])",
    ]
    assert np.array_equal(models["garnet(states=5, seed=1)"].transitions, fa.instances.garnet(5, seed=1).transitions)
    assert (models["river, states=4, model=mnl"].states, models["river, states=4, model=mnl"].model_class) == (4, "mnl")


def test_the_manuals_file_runs(run_file):
    page = (Path(__file__).parents[1] / "docs" / "command-line.md").read_text(encoding="utf-8")
    text = re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1].replace('"machine.csv"', '"data/machine.csv"')
    code, output = run_file(text.replace('"new"', '"a"'), "machine", "-l", "mine", "--steps", 100, "--seeds", 2)
    assert code == 0
    assert "mine, often=0.9" in output.out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("step = 3", "e.toml: There is no key 'step'; did you mean steps?"),
        ("Known-Successors = true", "did you mean known_successors?"),
        ("unknown_rewards = true", "write known_rewards = false"),
        ('steps = "1e5"', "e.toml: steps must be a number, not '1e5'"),
        ("seeds = [1, 2.5]", "seeds[1] must be a whole number"),
        ("horizon = true", "horizon must be a whole number"),
        ('loglog = "no"', "loglog must be true or false"),
        ("out = 3", "out must be a path"),
        ('out = ""', "out is empty"),
        ("loglog = True", "is not valid TOML: Invalid value (at line 2"),
        ("steps\xa0= 1\n", "in 'steps\\xa0= 1'"),
        ("learners = []", "learners is empty"),
        ('learners = ["UCRL2", "PSLR"]', "learners[1]: There is no learner 'PSLR'; did you mean PSRL?"),
        ("[[learners]]\nbonus = 1", "learners[0] must be text"),
        ("[learners.greedy]\nbonus = 0", 'add use = "..."'),
        ("[learners.a]\nuse = 3", "learners.a.use must be text"),
        ("[learners.UCRL2]\nbonsu = 0", "learners.UCRL2: UCRL2 has no parameter 'bonsu'; did you mean bonus?"),
        ('[learners.UCRL2]\nbonus = "big"', "learners.UCRL2: bonus of UCRL2 must be a number"),
        ('[learners.a]\nuse = "UCRL2(bonus=1)"\nbonus = 2', "learners.a: UCRL2(bonus=1): bonus is given twice"),
        ("[learners.UCRL2]\nsteps = 10", "move steps above the file's first table"),
        ('[learners]\na = "UCRL2"\nsteps = 10', "move steps above the file's first table"),
        ("[learners.UCRL2]\n[learners.b0.5]", '[learners."b0.5"]'),
        ('learners = "absent.py:Mine"', "learners[0]: There is no file"),
        ('figure = "absent/a.png"', "does not exist"),
    ],
)
def test_a_mistake_is_named_by_its_key(run_file, text, message):
    code, _ = run_file(f'instances = ["riverswim"]\n{text}', "--steps", "2e9")
    assert message in code
    assert "\n" not in code


def test_mistakes_in_the_instances_and_in_the_file_as_a_whole(run_file, lab):
    assert "has no instances" in run_file("steps = 10")[0]
    assert "instances.garnet: garnet has no parameter 'state'" in run_file("[instances.garnet]\nstate = 3")[0]
    assert f"instances[0]: {lab / 'absent.csv'}: No such file" in run_file('instances = ["absent.csv"]')[0]
    assert "Two instances" in run_file('instances = ["garnet(seed=[0, 1])", "garnet(seed=1)"]')[0]
    assert "save it as UTF-8" in run_file(EXPERIMENT, encoding="utf-16")[0]
    assert "pass one of them" in run_file(EXPERIMENT, "other.TOML")[0]
    assert "more than 1,000,000 bytes" in run_file("#" * 1_000_001)[0]
