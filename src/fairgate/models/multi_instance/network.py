"""The class-wise attention network and its training loop. The only module that imports PyTorch."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fairgate.errors import MissingExtraError

try:
    import torch
    from torch.nn.functional import cross_entropy
    from torch.nn.utils.rnn import pad_sequence
except ImportError as error:
    raise MissingExtraError("mil", "The attention model") from error

Array = NDArray[np.float32]
Weights = dict[str, Array]  # NumPy's arrays, so that a saved model holds nothing of PyTorch's
Tensors = dict[str, torch.Tensor]

_BATCH = 16
_KEPT_SHARE = 0.75  # of a bag's instances in one step: a bag that never looks the same is hard to memorise
_MOST_INSTANCES = 1024  # of one bag in one step
_LEAST_GAIN = 0.005  # in validation loss, to count as progress
_LEAST_STEPS = 150  # before stopping, however few steps an epoch has


@dataclass(frozen=True)
class Recipe:
    width: int
    learning_rate: float
    weight_decay: float
    max_epochs: int
    patience: int


@contextmanager
def _one_thread() -> Iterator[None]:
    """The matrices are too small to gain from more, and the result then does not depend on the number of cores."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _class_directions(bags: Sequence[Array], codes: NDArray[np.intp]) -> Array:
    """For each class, the unit vector from the other bags' mean instance to its own."""
    means = np.array([bag.mean(axis=0) for bag in bags])
    gaps = np.array(
        [means[codes == code].mean(axis=0) - means[codes != code].mean(axis=0) for code in np.unique(codes)]
    )
    return np.asarray(gaps / np.maximum(np.linalg.norm(gaps, axis=1, keepdims=True), 1e-12))


def _initial_weights(directions: Array, width: int, random: np.random.Generator) -> Tensors:
    def layer(inputs: int, *shape: int, gain: float = 1) -> torch.Tensor:
        return torch.from_numpy(random.normal(0, gain / math.sqrt(inputs), shape).astype(np.float32))

    classes, features = directions.shape
    half = max(width // 2, 1)
    weights = {
        "encoder": layer(features, features, width, gain=0.3),
        "encoder_bias": torch.zeros(width),
        "gate": layer(width, width, half, gain=0.3),
        "gate_bias": torch.zeros(half),
        "attention": layer(half, half, classes),
        "head": layer(width, classes, width, half),
        "head_bias": torch.zeros(classes, half),
        "output": layer(half, classes, half),
        "output_bias": torch.zeros(classes),
    }
    # From a random start, the rare instances of some class are often never found. So each class starts
    # with one path through the network that attends to the instances lying far along its direction.
    for code in range(min(classes, half)):
        weights["encoder"][:, code] = torch.from_numpy(directions[code])
        weights["encoder_bias"][code] = -1
        weights["gate"][code, code] = 0.5
        weights["attention"][code, code] = 4
        weights["head"][code, code, 0] = weights["output"][code, 0] = 1
    return {name: values.requires_grad_() for name, values in weights.items()}


def _forward(weights: Tensors, bags: Sequence[torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor]:
    """Logits (bag, class), and attention (bag, class, instance)."""
    instances = pad_sequence(list(bags), batch_first=True)
    padding = torch.arange(instances.shape[1]) >= torch.tensor([len(bag) for bag in bags])[:, None]
    encoded = torch.relu(instances @ weights["encoder"] + weights["encoder_bias"])
    scores = torch.tanh(encoded @ weights["gate"] + weights["gate_bias"]) @ weights["attention"]
    attention = scores.transpose(1, 2).masked_fill(padding[:, None, :], -math.inf).softmax(dim=2)
    hidden = torch.relu(torch.einsum("bcw,cwh->bch", attention @ encoded, weights["head"]) + weights["head_bias"])
    return (hidden * weights["output"]).sum(dim=2) + weights["output_bias"], attention


def infer(networks: Sequence[Weights], bags: Sequence[Array]) -> Iterator[tuple[NDArray[np.float64], Array]]:
    """Each bag's class probabilities and (instance, class) attention. One at a time, so no bag affects another."""
    tensors = [{name: torch.tensor(values) for name, values in weights.items()} for weights in networks]
    with _one_thread():
        for bag in bags:
            logits, attention = zip(*(_forward(weights, [torch.from_numpy(bag)]) for weights in tensors), strict=True)
            yield (
                torch.cat(logits).double().softmax(dim=1).mean(dim=0).numpy(),
                torch.cat(attention).mean(dim=0).T.numpy(),
            )


def _thinned(bag: torch.Tensor, random: np.random.Generator) -> torch.Tensor:
    kept = min(math.ceil(_KEPT_SHARE * len(bag)), _MOST_INSTANCES) if len(bag) > 32 else len(bag)
    return bag.index_select(0, torch.from_numpy(random.permutation(len(bag))[:kept]))


def _balanced_shares(codes: NDArray[np.intp]) -> NDArray[np.float64]:
    shares = 1 / np.bincount(codes)[codes]
    return np.asarray(shares / shares.sum())


def _validation_loss(weights: Tensors, bags: Sequence[torch.Tensor], codes: NDArray[np.intp]) -> float:
    with torch.no_grad():
        logits = torch.cat([_forward(weights, bags[at : at + _BATCH])[0] for at in range(0, len(bags), _BATCH)])
        return float(cross_entropy(logits, torch.from_numpy(codes), reduction="none").numpy() @ _balanced_shares(codes))


def learn(
    bags: Sequence[Array],
    codes: NDArray[np.intp],
    validating: NDArray[np.bool_],
    recipe: Recipe,
    random: np.random.Generator,
) -> Weights:
    """The weights with the lowest loss on the validating bags."""
    tensors = [torch.from_numpy(bag) for bag in bags]
    training = np.flatnonzero(~validating)
    watched = np.flatnonzero(validating) if validating.any() else training
    shares = _balanced_shares(codes[training])
    steps = math.ceil(len(training) / _BATCH)
    weights = _initial_weights(
        _class_directions([bags[bag] for bag in training.tolist()], codes[training]), recipe.width, random
    )
    optimiser = torch.optim.AdamW(
        [
            {"params": [weights["encoder"]], "weight_decay": recipe.weight_decay},
            {"params": [values for name, values in weights.items() if name != "encoder"], "weight_decay": 0},
        ],
        lr=recipe.learning_rate,
        fused=True,
    )
    best: Weights = {}
    best_loss, best_epoch = math.inf, 0
    with _one_thread(), torch.enable_grad():
        for epoch in range(1, recipe.max_epochs + 1):
            for batch in random.choice(training, (steps, _BATCH), p=shares):
                logits, _ = _forward(weights, [_thinned(tensors[bag], random) for bag in batch])
                optimiser.zero_grad()
                cross_entropy(logits, torch.from_numpy(codes[batch])).backward()
                optimiser.step()
            loss = _validation_loss(weights, [tensors[bag] for bag in watched], codes[watched])
            if loss < best_loss - _LEAST_GAIN:
                best = {name: values.detach().numpy().copy() for name, values in weights.items()}
                best_loss, best_epoch = loss, epoch
            if epoch - best_epoch >= recipe.patience and epoch * steps >= _LEAST_STEPS:
                break
    return best
