import subprocess
import sys
import tracemalloc
from types import SimpleNamespace

import gymnasium as gym
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse as sp

import jaxrl_fa as fa
from jaxrl_fa.models.adapters import from_gymnasium, from_mdptoolbox

# The forest of pymdptoolbox, in its order.
P = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0], [1, 0, 0], [1, 0, 0]]])
R = np.array([[0.0, 0], [0, 1], [4, 2]])
BY_NEXT_STATE = np.arange(18.0).reshape(2, 3, 3)
TABLE = P.transpose(1, 0, 2)
ROWS = TABLE.reshape(6, 3)


def optimal_values(mdp, gamma, steps):
    table, values = mdp.kernel.matrix(), np.zeros(mdp.states)
    for _ in range(steps):
        values = (mdp.rewards + gamma * (table @ values).reshape(mdp.rewards.shape)).max(axis=1)
    return values


def changed(array, index, value):
    copy = np.array(array, float)
    copy[index] = value
    return copy


def boxed(matrices):
    box = np.empty(len(matrices), object)
    for index, matrix in enumerate(matrices):
        box[index] = matrix
    return box


@pytest.mark.parametrize("form", [jnp.asarray, np.ndarray.tolist])
def test_jax_arrays_and_nested_lists_are_models(form):
    mdp = fa.TabularMDP(form(TABLE), form(R), start=form(np.array([0, 1, 0])))
    assert type(mdp.transitions) is np.ndarray and mdp.transitions.dtype == np.float64
    np.testing.assert_allclose(optimal_values(mdp, 0.9, 300), [26.244, 29.484, 33.484], rtol=1e-6)


@pytest.mark.parametrize("form", [sp.csr_array, sp.csc_matrix, sp.coo_array, sp.lil_matrix, sp.dok_array, sp.dia_array])
def test_sparse_rows_are_state_major(form):
    mdp = fa.TabularMDP(form(ROWS), form(R))
    assert mdp.successors.shape == (3, 2, 2)
    np.testing.assert_array_equal(mdp.kernel.dense(), TABLE)
    np.testing.assert_array_equal(mdp.rewards, R)


def test_sparse_entries_add_up_and_the_callers_matrix_is_left_alone():
    matrix = sp.coo_array(([0.25, 0.25, 0.500001, 1, 0], ([0, 0, 0, 1, 1], [1, 1, 0, 1, 0])))
    mdp = fa.TabularMDP(matrix, [[0], [1]])
    np.testing.assert_allclose(mdp.kernel.dense()[:, 0], [[0.500001 / 1.000001, 0.5 / 1.000001], [0, 1]], rtol=1e-15)
    assert mdp.successors[1, 0].tolist() == [1, -1]
    assert matrix.data.tolist() == [0.25, 0.25, 0.500001, 1, 0]


def test_sparse_rows_of_missing_actions_are_ignored():
    rows = sp.csr_array(changed(ROWS, 5, np.nan))
    mdp = fa.TabularMDP(rows, rows, allowed=[[1, 1], [1, 1], [1, 0]])
    assert mdp.successors[2, 1].tolist() == [-1, -1]
    np.testing.assert_allclose(mdp.rewards, [[0.82, 1], [0.82, 1], [0.82, 0]])


def test_a_large_sparse_model_is_never_dense():
    states = 100_000
    stay, move = sp.eye_array(states), sp.eye_array(states, k=1) + sp.eye_array(states, k=1 - states)
    tracemalloc.start()
    mdp = from_mdptoolbox([stay, (stay + move) / 2], [stay, 6 * move])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert mdp.successors[-1].tolist() == [[states - 1, -1], [0, states - 1]]
    assert (mdp.rewards == [1, 3]).all()


FORMS = {
    "array": np.asarray,
    "nested": np.ndarray.tolist,
    "jax": jnp.asarray,
    "dense list": list,
    "dense box": boxed,
    "sparse list": lambda matrices: [sp.csr_matrix(matrix) for matrix in matrices],
    "sparse box": lambda matrices: boxed([sp.coo_array(matrix) for matrix in matrices]),
    "mixed": lambda matrices: (matrices[0], sp.csr_array(matrices[1])),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_the_forest_of_mdptoolbox_has_its_known_values(form):
    mdp = from_mdptoolbox(form(P), R, action_names=["wait", "cut"])
    np.testing.assert_allclose(optimal_values(mdp, 0.9, 300), [26.244, 29.484, 33.484], rtol=1e-6)
    assert mdp.action_names == ("wait", "cut")


@pytest.mark.parametrize("transitions", [P, FORMS["sparse list"](P)], ids=["dense", "sparse"])
def test_every_form_of_mdptoolbox_rewards(transitions):
    assert from_mdptoolbox(transitions, [1, 2, 3]).rewards.tolist() == [[1, 1], [2, 2], [3, 3]]
    assert from_mdptoolbox(transitions, sp.csr_array(R)).rewards.tolist() == R.tolist()
    for form in FORMS.values():
        mdp = from_mdptoolbox(transitions, form(BY_NEXT_STATE))
        np.testing.assert_allclose(mdp.rewards, [[0.9, 9], [4.8, 12], [7.8, 15]])


def test_as_many_actions_as_states_are_still_read_action_first():
    cube = np.random.default_rng(0).dirichlet(np.ones(3), (3, 3))
    for form in (np.asarray, FORMS["sparse list"]):
        np.testing.assert_allclose(from_mdptoolbox(form(cube), np.zeros(3)).kernel.dense()[0, 2], cube[2, 0])


def sparse_model(rows, rewards=R, **options):
    return fa.TabularMDP(sp.csr_array(rows), rewards, **options)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: fa.TabularMDP(FORMS["sparse list"](P), R), "list of sparse matrices.*from_mdptoolbox"),
        (lambda: fa.TabularMDP(TABLE, FORMS["sparse box"](P)), "rewards is a list of sparse"),
        (lambda: fa.TabularMDP(P, R), r"from_mdptoolbox\(P, R\) takes \[A, S, S\]"),
        (lambda: sparse_model(ROWS.T), r"shape \(3, 6\); pass one sparse matrix of shape \[S·A, S\]"),
        (lambda: sparse_model(ROWS, successors=np.zeros((3, 2, 3))), "leave successors out"),
        (lambda: sparse_model(changed(ROWS, (4, 2), -0.9)), "-0.9 at state 2, action 0, next state 2; make"),
        (lambda: sparse_model(changed(ROWS, (3, 0), np.nan)), "nan at state 1, action 1, next state 0; replace"),
        (lambda: sparse_model(changed(ROWS, 3, 0)), r"transitions\[1, 1\] sums to 0.*allowed\[1, 1\] = False"),
        (lambda: sparse_model(ROWS + 0j), "real numbers"),
        (lambda: sparse_model(ROWS, sp.eye_array(3)), r"rewards is sparse with shape \(3, 3\); pass"),
        (lambda: fa.TabularMDP(sp.coo_array((10**10, 10**9)), R), "past the limit"),
        (lambda: from_mdptoolbox(sp.csr_array(ROWS), R), "single sparse matrix; pass a list"),
        (lambda: from_mdptoolbox(TABLE, R), r"P has shape \(3, 2, 3\).*call fa.TabularMDP"),
        (lambda: from_mdptoolbox([sp.eye_array(3), sp.eye_array(2)], R), r"P\[1\] has shape \(2, 2\)"),
        (lambda: from_mdptoolbox(P, R.T), r"R has shape \(2, 3\).*S = 3, A = 2"),
        (lambda: from_mdptoolbox(P, [1, 2]), r"R has shape \(2,\)"),
        (lambda: from_mdptoolbox(P, [sp.eye_array(3)]), "R has 1 matrices; pass one for each of the 2"),
        (lambda: from_mdptoolbox(P, sp.eye_array(3)), r"R is sparse with shape \(3, 3\)"),
        (lambda: from_mdptoolbox(changed(P, (1, 2, 0), 0.5), R), r"transitions\[2, 1\] sums to 0.5.*P\[a\]\[s\]"),
    ],
)
def test_wrong_forms_are_refused_with_a_remedy(build, message):
    with pytest.raises((TypeError, ValueError), match=message):
        build()


def toy_text(name, **options):
    """The installed version of an environment."""
    return gym.make(max(key for key in gym.registry if key.startswith(f"{name}-v")), **options)


def test_frozen_lake_has_its_known_values():
    mdp = from_gymnasium(toy_text("FrozenLake"))
    assert (mdp.states, mdp.actions, mdp.state_names) == (16, 4, None)
    np.testing.assert_allclose(mdp.kernel.dense()[0, 0, [0, 4]], [2 / 3, 1 / 3])
    assert mdp.start @ optimal_values(mdp, 0.99, 3000) == pytest.approx(0.542026, abs=5e-7)
    assert mdp.start @ optimal_values(mdp, 1.0, 100) == pytest.approx(0.744190, abs=5e-7)


def test_the_cliff_walk_ends_after_13_steps():
    mdp = from_gymnasium(toy_text("CliffWalking"))
    assert (mdp.states, mdp.state_names[-1], mdp.start[36]) == (49, "terminal", 1)
    assert mdp.start @ optimal_values(mdp, 1.0, 100) == -13


def test_the_taxi_earns_in_the_environment_what_the_model_says():
    env = toy_text("Taxi")
    mdp = from_gymnasium(env)
    values = optimal_values(mdp, 1.0, 200)
    policy = (mdp.rewards + mdp.kernel.expect(values)).argmax(axis=1)
    assert (mdp.states, np.count_nonzero(mdp.start)) == (501, 300)
    for seed in range(20):
        state, _ = env.reset(seed=seed)
        expected, earned, ended = values[state], 0, False
        assert mdp.start[state] > 0
        while not ended:
            state, reward, ended, truncated, _ = env.step(int(policy[state]))
            assert not truncated
            earned += reward
        assert earned == expected


def home_made(table, **attributes):
    spaces = {"observation_space": gym.spaces.Discrete(len(table)), "action_space": gym.spaces.Discrete(1)}
    return SimpleNamespace(P=table, **spaces, **attributes)


def test_the_flag_decides_where_one_successor_both_ends_and_goes_on():
    env = home_made([[[(0.25, 0, 1, True), (0.75, 0, 1, False)]]])
    mdp = from_gymnasium(env, start=0, reward_noise=0.5)
    assert optimal_values(mdp, 1.0, 200).tolist() == pytest.approx([4, 0])
    assert mdp.reward_noise == 0.5


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: "FrozenLake-v1", "which str lacks; pass a toy-text environment"),
        (lambda: toy_text("Blackjack"), "which BlackjackEnv lacks"),
        (lambda: toy_text("Taxi", fickle_passenger=True), "fickle_passenger=False"),
        (lambda: gym.Wrapper(gym.wrappers.TransformReward(toy_text("FrozenLake"), abs)), "TransformReward.*unwrapped"),
        (lambda: home_made([[[(1, 0, 0, False)]]]), "no initial_state_distrib; pass start="),
        (lambda: home_made([[[(1, 0, 0)]]]), r"env.P\[0\]\[0\] must be a list of"),
        (lambda: home_made([[[(1, 3, 0, False)]]]), r"env.P\[0\]\[0\] leads to 3"),
    ],
)
def test_an_environment_without_a_true_table_is_refused(make, message):
    with pytest.raises((TypeError, ValueError), match=message):
        from_gymnasium(make())


def test_the_library_does_not_import_gymnasium():
    code = "import sys, jaxrl_fa.models.adapters; print('gymnasium' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
