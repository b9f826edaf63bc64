"""The learners' equations in plain float64 NumPy. Nothing here may import the library.

Each learner has `q(t, s)`, the values of the actions at step t (planning first if that is due),
`observe(t, s, a, following)`, `plans` and `estimate`. Rewards lie in [0, 1], with -inf where an action is not allowed.
"""
