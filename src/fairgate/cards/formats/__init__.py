"""The files that a card is written as."""
