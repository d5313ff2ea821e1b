"""A partial evaluator over a kernel's syntax tree.

It folds what is known at compile time, expands helpers, and hands the rest to the core's builder. It
knows syntax and scoping; each operation's rules are in the core's table.

Start at `compiler.py`, whose `_RULES` send each kind of node to `statements`, `operators`, `access` or `calls`.
They all work on a `Context`, and on the values that `values.py` lists. `names`, `plans` and `joins` say what a
name holds where paths meet. `source`, `definitions` and `surroundings` say what a function is and sees, and
`dependencies` and `guards` what its launches must find unchanged. `transcript` keeps what was compiled.
"""
