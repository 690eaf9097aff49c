"""The parts of `benchmarks/run grids`, each with a `report`, and what they share."""
