"""Side-by-side measurements. `python -m scripts.benchmarks --help` lists them."""
