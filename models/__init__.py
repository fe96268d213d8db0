"""Text in, verdict out: the fold, the network, its engines and its bundles."""
