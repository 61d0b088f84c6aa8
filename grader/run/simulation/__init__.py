"""A simulated GPU, which shows where tensors would be on a machine that has a real one.

Every tensor stays on the cpu and is computed there. Its storage bears a mark that says where it is
meant to be, and calls to torch are held to cuda's rules on what may meet. Whatever the simulation
cannot vouch for is a `CannotSimulate`, after which the run counts for nothing, either way.
"""
