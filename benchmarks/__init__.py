"""Commands that measure. Run each from the checkout: `python -m benchmarks.NAME`."""
