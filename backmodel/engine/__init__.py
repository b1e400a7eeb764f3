"""From a model and a task to answers, with no torch. `backmodel package` copies this folder.

A text goes one way: `tokenization`, `encoder`, `evidence/`, `combining`, `head`, `task`.

Shapes: Q queries, S supports, C classes, M neighbours of a query, K columns of evidence, and H the
width of a pooled vector.
"""
