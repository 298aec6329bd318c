"""``python -m reference check``: run a script on PyTorch and on an engine, and find the line where they part.

The engine *leads*: it runs the script undisturbed and sends out every tensor that it computes. PyTorch *follows* in a
second process, compares each with its own, and where they differ by rounding alone takes over the engine's numbers.
So both always start an operation from the same bits, rounding never builds up, and one tolerance serves the last
step of a training run as well as the first.

instrument  rewrites the script so that each expression reports to a `host`, which gives all runs the same surroundings
observer    is the host that decides what is worth comparing, in the same way in both processes
leader      sends it over the `link`; in `lockstep` PyTorch meets each event with its own, be it `text` or a tensor
follower    compares tensors and graphs, by way of `judge`, `rounding`, `ties`, `graphs` and `line_search`
backward    finds the node at fault in a backward pass; `alone` finds the op, for an engine without graphs
transforms  knows when tensors are batched or dual
twin        runs PyTorch once more, undisturbed, to see whether drift changes the printed words
worker      is either process: `imports` and `children` give the script its surroundings
files       keeps the engine's writes private, with `native` and `confine` for those that Python does not see
journal     can undo PyTorch's writes; `programs` run once for both
supervisor  starts both, and deals with crashes and hangs
command     is the command line; `report` and `page` say what was found
"""

from reference.check.command import add_arguments, run
from reference.check.supervisor import check
