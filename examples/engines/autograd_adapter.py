from autograd import grad
from autograd.numpy import *
