"""The hyperparameter sweep. `sweeps.run` tells the whole story; start reading there."""
