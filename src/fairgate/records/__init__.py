"""The stored records that training, the registry, the monitor and the cards hand to each other."""
