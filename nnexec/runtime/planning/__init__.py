"""From a subgraph and its shapes to a program."""
