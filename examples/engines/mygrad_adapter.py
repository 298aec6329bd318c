from mygrad import *
from mygrad.nnet.activations import *

tensor = lambda data, requires_grad=False, **more: Tensor(data, constant=not requires_grad, **more)
