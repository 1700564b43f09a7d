"""What the transforms do to IR between staging and lowering, on top of `derive` and `optimize`."""
