"""Leads the user's code to the library where overloading cannot, as with `math.sin` or `float`.

rewriting         puts a hook around each name, attribute, call and operator of a function
hooks, exits      those hooks, and the ones by which a value or an error leaves the tier
callees, natives  what to call in place of a function, and of one that cannot be rewritten
operators         arithmetic on the user's objects, containers and text
proxies           the library's stand-ins for SciPy's objects and random generators
foreign_arrays    subclasses of ndarray, wrappers, and pandas' objects
redirects         the objects that the hooks hand out
authorship        whose code a function is
"""
