"""TorchScript is out of scope: this imports, and using it is an error."""

from minigrad.missing import lazy_names, out_of_scope

script = trace = trace_module = save = load = ScriptModule = out_of_scope("TorchScript")


def is_scripting() -> bool:
    return False


is_tracing = is_scripting
__getattr__ = lazy_names(__name__)
