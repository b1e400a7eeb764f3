"""Studies: a table of models that are all trained to the end and all tested, with several seeds.

A study runs on the same trials, ledger and MLflow runs as a search. It prunes nothing, chooses
nothing and registers nothing.
"""
