"""`explain`.

explainer      compiles and runs the call, and gathers the facts by line
loops, meters  what becomes of each loop, and how many bytes are kept
explanations   the report
"""
