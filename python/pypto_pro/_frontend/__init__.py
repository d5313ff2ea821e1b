"""A partial evaluator over a kernel's syntax tree.

It folds what is known at compile time, expands helpers, and hands the rest to the core's builder. It
knows syntax and scoping; each operation's rules are in the core's table.
"""
