"""Pure rules: numbers in, numbers out. Each is plain Python, and compiles wherever it is called."""
