import io
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxrl_fa as fa
from jaxrl_fa.models.files import load_mdp, save_mdp

DATA = Path(__file__).parent / "data"
TABLE = np.array([[[0.25, 0.75], [0, 1]], [[0, 1], [0, 0]]])
REWARDS = np.array([[5.0, -1200.5], [-1, 0]])
LISTS = [[[1, 0], [1, -1]], [[1, -1], [-1, -1]]]
LISTED = np.array([[[0.75, 0.25], [1, 0]], [[1, 0], [0, 0]]])
ARGUMENTS = {
    "tabular": (fa.TabularMDP, {"transitions": LISTED, "successors": LISTS}),
    "linear": (fa.LinearMDP, {"features": TABLE[..., ::-1], "mu": [[0, 1], [1, 0]]}),
    "mixture": (fa.LinearMixtureMDP, {"features": TABLE[..., None] / 2, "theta": [2]}),
    "mnl": (fa.MNLMDP, {"features": 2 * LISTED[..., None], "theta": [np.log(3)], "successors": LISTS}),
}
OPTIONS = {
    "allowed": [[True, True], [True, False]],
    "start": [0.25, 0.75],
    "reward_noise": 0.5,
    "state_names": ["007", "=1+1"],
    "action_names": ["NA", "café ☕"],
}


def model(kind, **options):
    build, arrays = ARGUMENTS[kind]
    return build(**arrays, rewards=REWARDS, **OPTIONS | options)


def assert_is_the_example(mdp):
    np.testing.assert_allclose(mdp.kernel.dense(), TABLE, atol=1e-15)
    np.testing.assert_allclose(mdp.rewards, REWARDS, rtol=1e-15)
    assert mdp.allowed.tolist() == OPTIONS["allowed"]


def assert_has_every_argument(mdp, kind):
    build, arrays = ARGUMENTS[kind]
    assert type(mdp) is build
    assert_is_the_example(mdp)
    for name, value in arrays.items():
        np.testing.assert_allclose(getattr(mdp, name), value, rtol=1e-15)
    for name, value in OPTIONS.items():
        np.testing.assert_array_equal(getattr(mdp, name), value)


def peak_bytes(call):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def refusal(path, **options):
    with pytest.raises(ValueError) as caught:
        load_mdp(path, **options)
    return str(caught.value)


@pytest.mark.parametrize("kind", ARGUMENTS)
def test_a_saved_model_comes_back(kind, tmp_path):
    save_mdp(model(kind), str(tmp_path / "model.NPZ"))
    assert [path.name for path in tmp_path.iterdir()] == ["model.NPZ"]
    assert_has_every_argument(load_mdp(tmp_path / "model.NPZ"), kind)


@pytest.mark.parametrize("kind", ARGUMENTS)
def test_files_of_version_1_still_load(kind):
    assert_has_every_argument(load_mdp(DATA / f"{kind}-v1.npz"), kind)


@pytest.mark.parametrize("noise", [None, "bernoulli", 0.0])
def test_absent_keywords_stay_absent(noise, tmp_path):
    save_mdp(fa.TabularMDP([[[1]]], [[0.5]], reward_noise=noise), tmp_path / "m.npz")
    mdp = load_mdp(tmp_path / "m.npz")
    assert (mdp.reward_noise, mdp.state_names, mdp.successors) == (noise, None, None)


@pytest.mark.parametrize("kind", ARGUMENTS)
def test_a_plain_npz_loads(kind, tmp_path):
    np.savez(tmp_path / "m.npz", **ARGUMENTS[kind][1], rewards=REWARDS, **OPTIONS)
    hint = {"model_class": kind} if kind in ("mixture", "mnl") else {}
    assert_has_every_argument(load_mdp(tmp_path / "m.npz", **hint), kind)


def test_an_unknown_array_is_named_and_not_read(tmp_path):
    np.savez(tmp_path / "m.npz", transitions=[[[1]]], rewards=[[2]], initial={"state": 0})
    with pytest.warns(UserWarning, match="ignoring initial; a tabular model has .*start"):
        assert load_mdp(tmp_path / "m.npz").rewards.tolist() == [[2]]


def test_a_failed_save_keeps_the_earlier_file(tmp_path, monkeypatch):
    def fill_the_disk(stream, **arrays):
        stream.write(b"PK")
        raise OSError("No space left on device")

    save_mdp(model("mnl"), tmp_path / "m.npz")
    monkeypatch.setattr(np, "savez_compressed", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        save_mdp(model("linear"), tmp_path / "m.npz")
    assert [path.name for path in tmp_path.iterdir()] == ["m.npz"]
    assert_has_every_argument(load_mdp(tmp_path / "m.npz"), "mnl")


def test_saving_again_keeps_a_link_and_the_permissions(tmp_path):
    (tmp_path / "m.npz").touch(0o600)
    (tmp_path / "link.npz").symlink_to("m.npz")
    save_mdp(model("linear"), tmp_path / "link.npz")
    assert (tmp_path / "m.npz").stat().st_mode & 0o777 == 0o600
    assert_is_the_example(load_mdp(tmp_path / "m.npz"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: save_mdp(model("mnl"), "m.csv"), "only as .npz"),
        (lambda: save_mdp("m.npz", model("mnl")), "mdp must be a model"),
        (lambda: save_mdp(model("mnl"), "absent/m.npz"), "'absent', which is not a folder"),
        (lambda: load_mdp("m.xlsx"), "Save a spreadsheet as CSV"),
        (lambda: load_mdp("absent.csv"), "No such file.*absent.csv"),
        (lambda: load_mdp(io.StringIO()), "path must be the name of a file"),
        (lambda: load_mdp("m.csv", decimal=";"), "decimal must be one of"),
        (lambda: load_mdp("m.csv", encoding="utf-9"), "encoding is 'utf-9'"),
        (lambda: load_mdp(DATA / "mnl-v1.npz", model_class="mixture"), "the file says 'mnl'"),
        (lambda: load_mdp(DATA / "mnl-v1.npz", start="7"), "not a state; pass a name such as '007'"),
        (lambda: load_mdp(DATA / "mnl-v1.npz", max_bytes=100), "past the limit of 100; raise max_bytes"),
    ],
)
def test_bad_arguments_are_refused(call, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises((TypeError, ValueError, FileNotFoundError), match=message):
        call()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"format_version": 2, "future": {}}, "format version 2, and this jaxrl_fa reads up to 1; upgrade"),
        ({"format_version": "one"}, "format_version must be a whole number"),
        ({"P": TABLE, "R": REWARDS}, "holds P, R; name the arrays"),
        ({"transitions": TABLE}, "no array 'rewards'"),
        ({"features": TABLE[..., None], "theta": [1], "rewards": REWARDS}, 'model_class="mixture" or'),
        ({"model_class": "kernel"}, "model_class must be one of"),
        ({"transitions": TABLE, "rewards": REWARDS}, r"m.npz: transitions\[1, 1\] sums to 0"),
        ({"transitions": [[[1]]], "rewards": [[1]], "state_names": np.array(["a"], object)}, "never loaded.*dtype=str"),
    ],
)
def test_a_bad_npz_is_refused(arrays, message, tmp_path):
    np.savez(tmp_path / "m.npz", **arrays)
    with pytest.raises(ValueError, match=message):
        load_mdp(tmp_path / "m.npz")


def test_a_damaged_npz_is_refused(tmp_path):
    whole = (DATA / "mnl-v1.npz").read_bytes()
    for damaged in (b"", b"state,action", whole[: len(whole) // 2], whole[:70] + bytes(20) + whole[90:]):
        (tmp_path / "m.npz").write_bytes(damaged)
        assert "damaged or is not a .npz file" in refusal(tmp_path / "m.npz")


def test_the_limit_counts_an_npz_as_it_would_be_in_memory(tmp_path):
    np.savez_compressed(tmp_path / "m.npz", transitions=np.eye(2000, dtype=bool)[:, None], rewards=np.zeros((2000, 1)))
    message, peak = peak_bytes(lambda: refusal(tmp_path / "m.npz", max_bytes=10e6))
    assert "unpack to 32,016,000 bytes, past the limit of 10,000,000" in message
    assert peak < 1e6


def test_the_default_limit_is_checked_on_the_headers(tmp_path):
    with zipfile.ZipFile(tmp_path / "m.npz", "w") as archive:
        for name in ("transitions", "rewards"):
            with archive.open(f"{name}.npy", "w") as stream:
                header = {"descr": "<f8", "fortran_order": False, "shape": (10**5, 2, 10**5)}
                np.lib.format.write_array_header_1_0(stream, header)
    assert "past the limit of 2,000,000,000" in refusal(tmp_path / "m.npz")


HEADER = "state,action,next_state,probability,reward\n"
CLEAN = HEADER + "low,wait,low,0.25,2\nlow,wait,high,0.75,6\nlow,café,high,1,-1200.5\nhigh,wait,high,1,-1\n"
SEMICOLONS = CLEAN.replace(",", ";")
EUROPEAN = SEMICOLONS.replace(".", ",")


def each_line(change, text=CLEAN):
    return "".join(change(line) + "\n" for line in text.splitlines())


@pytest.fixture
def written(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "m.csv").write_bytes(text.encode(encoding))
        return tmp_path / "m.csv"

    return write


SAME = {
    "clean": CLEAN,
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r").rstrip(),
    "semicolons": "sep=;\n" + SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "savetxt": "# " + CLEAN.replace(",", "  "),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200"),
    "thousands spaces": EUROPEAN.replace("1200", "1\u00a0200"),
    "thousands commas": CLEAN.replace("-1200.5", '"-1,200.5"'),
    "quoted decimal commas": each_line(lambda line: '"' + line.replace(";", '", "') + '"', EUROPEAN),
    "header in words": CLEAN.replace(HEADER, "State , ACTION,Next State,Prob.,Reward (€)\n"),
    "spaces": each_line(lambda line: " " + line.replace(",", " , ") + "\u00a0"),
    "empty rows": CLEAN.replace("\n", "\n\n  \n,,,,\n"),
    "many empty rows": CLEAN.replace("\n", "\n" * 50_000),
    "title": 'State, action, next state, probability and reward\nMy 12" model;;\n\n' + CLEAN,
    "reversed columns": each_line(lambda line: ",".join(line.split(",")[::-1])),
    "extra columns": each_line(lambda line: f',{line},"a note,\non two lines"').replace(',\non two lines"', '"', 1),
    "trailing separators": HEADER + each_line(lambda line: line + ",", CLEAN.removeprefix(HEADER)),
    "typed numbers": CLEAN.replace("0.25", "1/4").replace("0.75", "75 %").replace("-1200.5", "−1.2005E3"),
    "a successor twice": CLEAN.replace("0.75,6", "0.5,3\nlow,wait,high,0.25,12"),
    "two ways to store an accent": CLEAN.replace("1,-1200.5", "0.5,-1200.5\nlow,cafe\u0301,high,0.5,-1200.5"),
    "a row of probability 0": CLEAN + "high,wait,low,0,99\n",
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_a_csv_as_people_save_it(text, written):
    mdp = load_mdp(written(text))
    assert_is_the_example(mdp)
    assert (mdp.state_names, mdp.action_names) == (("low", "high"), ("wait", "café"))


@pytest.mark.parametrize(
    "names", [("NA", "null"), ("007", "7"), ("True", "nan"), ("1E3", "1000"), ("0.5", "a b"), ("低い", "Верх ✅")]
)
def test_names_stay_text(names, written):
    assert load_mdp(written(CLEAN.replace("low", names[0]).replace("high", names[1]))).state_names == names


@pytest.mark.parametrize(
    ("low", "high", "names"),
    [
        ("0", "1", None),
        ("0.0", "1.000e+00", None),
        ("1", "2", ("1", "2")),
        ("-1", "0", ("-1", "0")),
        ("9", "10000000000000000000001", ("9", "10000000000000000000001")),
    ],
)
def test_numbers_are_put_in_order_and_imply_no_size(low, high, names, written):
    text = CLEAN.replace("low", low).replace("high", high).replace("wait", "0").replace("café", "1")
    mdp = load_mdp(written(HEADER + "\n".join(text.splitlines()[:0:-1])))
    assert_is_the_example(mdp)
    assert (mdp.state_names, mdp.action_names) == (names, None)


def test_keywords_settle_what_a_csv_leaves_open(written):
    path = written("state;action;next_state;probability;reward\nAa;x;AA;1;1.234\nAA;x;Aa;1;2\n")
    assert load_mdp(path, decimal=".", exact_names=True).rewards.tolist() == [[1.234], [2]]
    mdp = load_mdp(path, decimal=",", exact_names=True, start="AA", reward_noise=2)
    assert (mdp.rewards.tolist(), mdp.start.tolist(), mdp.reward_noise) == ([[1234], [2]], [0, 1], 2)
    assert load_mdp(written(HEADER + "0,0,0,1,1.234")).rewards.tolist() == [[1.234]]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(encoding, written):
    assert "save it as CSV UTF-8, or pass its encoding=" in refusal(written(CLEAN, encoding))
    assert load_mdp(written("Title\n" + CLEAN, encoding), encoding=encoding).action_names == ("wait", "café")


BAD = [
    ("", "the file is empty"),
    (HEADER, "no rows under the header in row 1"),
    (CLEAN.removeprefix(HEADER), "no header"),
    (CLEAN.replace("reward", "cost"), "header in row 1 has no column reward"),
    (CLEAN.replace("reward", "reward,Reward"), "columns 5 and 6 .* both mean reward"),
    (CLEAN.replace("0.75", "0,75"), "row 3 has more cells than the header; quote"),
    ("Title\n" + CLEAN.replace("0.75", "1,2,3,4,5,6,7"), "row 4 has more cells than the header"),
    ("Title\n" + CLEAN.replace("café", '"café'), "row 5 opens a quotation mark"),
    ("Title\n\n" + CLEAN.replace("0.75", ""), "row 5 .* has no probability"),
    (CLEAN + "\nTotal,,,3,\n", r"row 7 \('Total', '3'\) has no action.*a total"),
    ("id," + HEADER + "1,0,0,0,1,0\n2;0;1;0;1;0", "row 3 .* has no state; .*the header's separator"),
    (CLEAN.replace("0.75", "#DIV/0!"), "row 3: probability is '#DIV/0!'; write a finite number"),
    *((CLEAN.replace(",6", f",{cell}"), f"row 3: reward is '{cell}'") for cell in ("NaN", "1e999", "1/0", "1½", "10²")),
    (CLEAN.replace("0.75", "75"), "row 3: probability is '75'; write a number from 0 to 1"),
    (CLEAN.replace("0.75", "-0.75"), "row 3: probability is '-0.75'"),
    (CLEAN.replace("0.75", "0.5"), r"state 'low' and action 'wait' \(rows 2, 3\) sum to 0.75, not 1"),
    (CLEAN.replace("0.75", "0.74"), "write more digits"),
    (CLEAN + "high,wait,high,1,-1", r"\(rows 5, 6\) sum to 2.*a repeated row"),
    (CLEAN + "high,café,high,0,0", "delete the rows if that action does not exist"),
    (CLEAN.replace("café,high", "café,hgih"), "row 4 leads to 'hgih', which has no row as a state"),
    (HEADER + "0,0,1000000000000,1,0", "row 2 leads to '1000000000000', which has no row"),
    (CLEAN.replace("low,café", "Low,café"), r"states 'low' \(row 2\) and 'Low' \(row 4\) differ only in letter case"),
    (CLEAN.replace("high,wait", "high,wait."), r"actions 'wait' \(row 2\) and 'wait.' \(row 5\)"),
    (HEADER + '0,0,0,1,"1,234"', "row 2: reward is '1,234', which is 1234 with a decimal point and 1.234 with"),
    (HEADER.replace(",", ";") + "0;0;0;1;1.234", 'row 2: reward is .*pass decimal="."'),
]


@pytest.mark.parametrize(("text", "message"), BAD, ids=[message for _, message in BAD])
def test_a_bad_csv_is_refused_with_its_row_and_cause(text, message, written):
    with pytest.raises(ValueError, match=f"m.csv: .*{message}"):
        load_mdp(written(text))


def test_a_csv_past_the_limit_is_not_read(tmp_path):
    with (tmp_path / "m.csv").open("wb") as stream:
        stream.truncate(200_000_001)
    assert "past the limit of 200,000,000" in refusal(tmp_path / "m.csv")


@pytest.mark.parametrize(
    "rows",
    [
        lambda count: [f"{state},{state},0,1,0" for state in range(count)],
        lambda count: [f"{state},0,0,1,0\n0,1,{state},{1 / count},0" for state in range(count)],
    ],
    ids=["an action for each state", "one wide pair"],
)
def test_a_short_csv_that_implies_huge_arrays_is_refused(rows, written):
    path = written(HEADER + "\n".join(rows(10_000)))
    message, peak = peak_bytes(lambda: refusal(path))
    assert "past the limit of 50,000,000 entries" in message
    assert peak < 30e6


def test_a_long_csv_from_pandas_loads_exactly_as_lists(tmp_path):
    states = 35_000
    rng = np.random.default_rng(0)
    state, action, step = np.indices((states, 2, 2)).reshape(3, -1)
    probability, reward = rng.dirichlet([1, 1], 2 * states).ravel(), rng.normal(size=4 * states)
    columns = (state, action, (state + step) % states, probability, reward)
    frame = pd.DataFrame(dict(zip(HEADER.strip().split(","), columns, strict=True)))
    frame.to_csv(tmp_path / "m.csv")
    mdp = load_mdp(tmp_path / "m.csv")
    np.testing.assert_array_equal(mdp.transitions[:-1], probability.reshape(states, 2, 2)[:-1])
    np.testing.assert_allclose(mdp.rewards, (probability * reward).reshape(states, 2, 2).sum(axis=-1), atol=1e-14)
    with (tmp_path / "m.csv").open("a") as stream:
        stream.write("0,0,0,0,x,0\n")
    assert f"row {len(frame) + 2}: probability is 'x'" in refusal(tmp_path / "m.csv")


def test_a_model_with_approximate_features_is_saved_in_parts(tmp_path):
    mdp = fa.instances.random_linear(4, 2, 2)
    with pytest.raises(TypeError, match="save its true_mdp and its feature_model"):
        fa.save_mdp(fa.features.approximate(mdp, mdp), tmp_path / "model.npz")
