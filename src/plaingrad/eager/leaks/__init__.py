"""Where an active value would quietly lose its derivative.

texts       numbers that are read back from their text
raw_memory  objects that show an array's bytes
refusals    the error, which names the inputs that the value depends on
"""
