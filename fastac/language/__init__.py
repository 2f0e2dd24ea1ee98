"""What compiled classes are made of: components, arrays, parameters, formulas, spaces and `rng`."""
