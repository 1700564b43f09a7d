"""Linear algebra and polynomials.

Products: `products` and `einsum`. Factorisations: `linear_systems`, which leaves the smallest
matrices to `elimination`, and `decompositions`. On those rest `least_squares`, `norms` and
`polynomials`.
"""
