"""How a model is asked: its inputs, their types, and how its answers are read."""
