from borch import *
