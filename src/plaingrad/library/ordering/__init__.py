"""What rests on the order of an array's elements.

`sorting` finds it and `searching` uses it. `sets`, `quantiles` and `histograms` follow from those.
"""
