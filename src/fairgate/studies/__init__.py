"""Experiments on where a model's bias comes from: underdiagnosis, the protected attribute, the training mix."""
