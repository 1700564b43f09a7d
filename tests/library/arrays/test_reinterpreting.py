import numpy as np
from library.table import error_table, integers, normal, row, table

POINT = np.dtype([("x", "f8"), ("y", "f8")])


test_rows = table(
    [
        row(lambda a: (a.view(complex), a.view(POINT)["y"], a.view()), normal(-2, 4)),
        row(
            lambda n: (n.view(np.uint8), n.view(np.int64), n[0].view(np.uint32)),
            integers(-9, 9, 4, dtype=np.int32),
        ),
        row(lambda x: x.view(np.int64) >> 52, normal(3)),
        row(
            lambda n: (
                np.packbits(n > 99),
                np.packbits(n & 1, 0, "little"),
                np.unpackbits(n),
                np.unpackbits(n, 1, 27),
            ),
            integers(0, 255, -2, 3, dtype=np.uint8),
        ),
    ]
)


test_errors = error_table([row(lambda a: a.T.view(complex), normal(2, 2))])
