"""What every command shares. It imports nothing of minigrad's, and PyTorch only when `engines.pytorch()` is called.

observe    Reading. `tensor_values(t)` gives the numbers of any engine's tensor or raises `Unreadable`, whose message
           says what to add. `snapshot(result)` copies a whole result out as plain data.
compare    `differences(expected, actual)` of two snapshots, and the tolerances. A `Difference` that is only another
           right answer names its `convention`, and the comparison goes on beneath it.
verdict    Fault, convention or gap. `Rules.of(follows_pytorch(engine), options)` says which conventions an engine may
           have, and `rules.sort(differences)` parts the faults from them. For an exception, `lack(error, source,
           rules.strict)` names the gap, or is empty for a fault; `Raised.of(error).place` is the engine's own line.
           `add_options(parser)` and `Options.of(args)` give a command --strict, --lenient, --allow and --forbid.
known      What an engine owns up to: `known_differences(engine)` and `read_accepted(file)`. `excusing(known, entry)`
           finds the one that covers a finding, and `excuses_node(known)` does so for graphs.
rounding   `beyond_rounding(differences, ...)` drops those that PyTorch's own second opinions explain.
kinks      Asks PyTorch whether another slope at a kink or a tie is valid.
graph      A backward graph as plain data.
engines    `load(name or path)`; `pytorch()`, which refuses a stand-in; `stand_in(engine)`, after which `import torch`
           gives the engine; and `CannotCompare`, which ends a command with status 2.
functional Gives tensors and `backward()` to an engine that has `grad(f)`.
worker     Isolation. `Process(function, *args)` calls a function in a new Python, which can be interrupted or killed
           with all that it started and can say how it died. `Worker` adds messages with a time limit.

    rules = Rules.of(follows_pytorch(engine))
    faults, conventions = rules.sort(differences(snapshot(program(pytorch())), snapshot(program(engine))))
"""
