"""Plain Python as LLVM code for many replicas at once, one in each SIMD lane."""
