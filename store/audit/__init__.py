"""Hash chains, signed exports and checkpoints."""
