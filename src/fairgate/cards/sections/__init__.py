"""The parts of a card, each the answer to one question."""
