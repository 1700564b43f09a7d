"""Making arrays, looking at them and moving their elements.

Subscripts: `positions`, `indexing`, `flat`, `taking` and `picking`.
The same memory: `views`, `layouts`, `reshaping`, `splitting` and `reinterpreting`.
New memory: `creation`, `ranges`, `grids`, `triangles`, `joining`, `assembling` and `padding`.
Questions: `inquiries` and `comparing`. Loops over the user's functions: `callbacks`.
"""
