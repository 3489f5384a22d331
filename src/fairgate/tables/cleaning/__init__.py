"""From raw values to groups, classes, people and clean frames."""
