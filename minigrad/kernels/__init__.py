"""Array code with no tensors in it.

A derivative is written against a namespace `xp`. In an ordinary backward pass ``xp.sum`` is the function here; under
``create_graph=True`` it is the recorded op of the same name. So a name that an op also has takes that op's arguments.
"""

from minigrad.kernels.basic import *
from minigrad.kernels.layouts import laid_out
from minigrad.kernels.sums import mean, sum, sum_of_products
