"""One self-contained HTML page about a network and a model."""
