"""Every figure in the docs, measured. `python -m benchmarks --help` lists them."""
