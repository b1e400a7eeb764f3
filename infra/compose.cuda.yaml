# Gives the host's GPUs to sweeps. Use it after compose.yaml, with DEVICE=cuda.

services:
  ray:
    gpus: all
