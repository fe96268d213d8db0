"""Commands that need the `torch` extra say so in one line when it is missing."""

from importlib.util import find_spec

from models.errors import ModstreamError


def require_torch_extra(command: str) -> None:
    if not all(map(find_spec, ("torch", "transformers", "onnxscript", "sklearn"))):
        raise ModstreamError(f'{command} needs the torch extra: run pip install ".[torch]" in the checkout')
