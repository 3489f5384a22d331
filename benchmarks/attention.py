"""The attention model's default settings, on synthetic bags whose classes differ in 3% of their instances."""

import time

import numpy as np

from benchmarks.harness import has_torch, report
from fairgate.models import AttentionMILClassifier

BAGS = 300


def rare_instance_bags(count: int, features: int, classes: int, distance: float, seed: int, most: int = 500):
    """Standard normal instances. In each class but the first, the leading 3% are moved in that class's direction."""
    random = np.random.default_rng(seed)
    directions = random.normal(size=(classes, features))
    directions *= distance / np.linalg.norm(directions, axis=1, keepdims=True)
    directions[0] = 0
    labels = np.arange(count) % classes
    bags = [random.standard_normal((size, features), dtype=np.float32) for size in random.integers(99, most + 1, count)]
    for bag, label in zip(bags, labels, strict=True):
        bag[: round(0.03 * len(bag))] += directions[label]
    return bags, labels


def main(quick: bool = False) -> None:
    if not has_torch():
        return
    AttentionMILClassifier(max_epochs=1).fit(*rare_instance_bags(4, 2, 2, 1, 0))  # imports PyTorch
    for features, classes, distance in ((8, 2, 4), (32, 3, 4), (64, 5, 4), (512, 5, 8))[: 1 if quick else None]:
        accuracies, seconds = [], []
        for seed in range(1 if quick else 3):
            bags, labels = rare_instance_bags(2 * BAGS, features, classes, distance, seed)
            start = time.perf_counter()
            model = AttentionMILClassifier(random_state=seed).fit(bags[:BAGS], labels[:BAGS])
            seconds.append(time.perf_counter() - start)
            accuracies.append(model.score(bags[BAGS:], labels[BAGS:]))
        name = f"{features} features, {classes} classes, {distance} apart"
        report(f"{name}: lowest accuracy", min(accuracies), at_least=0.9)
        report(f"{name}: longest fit", max(seconds), "s", at_most=60)


if __name__ == "__main__":
    main()
