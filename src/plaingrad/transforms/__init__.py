"""The public transforms: they stage a call, run the passes, and keep the compiled versions."""
