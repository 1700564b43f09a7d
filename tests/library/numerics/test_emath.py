import numpy as np
from library.table import normal, row, table

test_rows = table([row(lambda x: (np.emath.sqrt(x), np.emath.log(x * x)), normal(10))])
