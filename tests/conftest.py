from plaingrad import ir
from plaingrad.transforms import pipeline

# Every test also checks that each pass it runs leaves valid IR.
pipeline.OBSERVERS.append(lambda _, function: ir.verify(function))
