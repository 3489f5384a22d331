from .model import Model as Model
from .multi_instance.attention import AttentionMILClassifier as AttentionMILClassifier
from .positive_unlabeled.classifier import PositiveUnlabeledClassifier as PositiveUnlabeledClassifier
