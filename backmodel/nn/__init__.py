"""The networks. Tensors only: nothing here reads a file or a string.

Equation numbers are those of Pang et al. 2021, "Few-shot text classification by leveraging
bi-directional attention and cross-class knowledge". Shapes use these letters:

    B  windows in a batch           T  words of a query
    Q  queries                      U  words of a support
    S  supports, of all classes     H  width of a text's vector
    N  classes (ways)               D  width of a word's vector
    M  supports on a shortlist

Supports lie along one axis, sorted by class, so that classes may have different numbers of them.
"""
