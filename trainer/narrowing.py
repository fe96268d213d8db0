"""Make the feed-forward products narrower. They are most of the network's cost, and half of them will do."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from models.network import Layer, Network
from trainer.lessons import Batch
from trainer.quantizing import observe

_RIDGE = 1e-3


@torch.no_grad()
def narrow(network: Network, width: int, samples: Iterable[Batch]) -> Network:
    """Keeps the `width` units of each layer that move its output most on `samples`, and fits their outgoing
    weights by least squares so that they stand in for the rest. Training has to mend what is left.
    """
    if width >= network.shape.feed_forward:
        return network
    layers = {
        name: layer
        for name, layer in network.named_modules()
        if isinstance(layer, Layer) and layer is not network.thin
    }
    moments = _moments(network.eval(), [layer.down for layer in layers.values()], samples)
    state = network.state_dict()
    for name, layer in layers.items():
        products = moments[layer.down].double()
        variances = (products.diagonal() - products[-1].square())[:-1]
        kept = (variances * layer.down.weight.square().sum(dim=0)).topk(width).indices
        columns = torch.cat([kept, torch.tensor([len(products) - 1])])
        outgoing = torch.cat([layer.down.weight, layer.down.bias[:, None]], dim=1).double()
        ridge = _RIDGE * variances.mean() * torch.eye(len(columns))
        fitted = torch.linalg.solve(products[columns][:, columns] + ridge, products[columns] @ outgoing.T).T
        state |= {
            f"{name}.up.weight": layer.up.weight[kept],
            f"{name}.up.bias": layer.up.bias[kept],
            f"{name}.down.weight": fitted[:, :-1],
            f"{name}.down.bias": fitted[:, -1],
        }
    narrowed = Network(network.shape.model_copy(update={"feed_forward": width}))
    narrowed.load_state_dict(state)
    return narrowed


def _moments(network: Network, modules: list[nn.Module], samples: Iterable[Batch]) -> dict[nn.Module, Tensor]:
    """For each module, the mean product of each two of its inputs, with a constant 1 as the last input."""
    sums: dict[nn.Module, Tensor] = {}

    def watch(module: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        rows = nn.functional.pad(inputs[0].flatten(0, 1), (0, 1), value=1.0)
        sums[module] = rows.T @ rows + sums.get(module, 0)

    observe(network, modules, watch, samples)
    return {module: total / total[-1, -1] for module, total in sums.items()}
