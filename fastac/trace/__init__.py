"""The HDF5 trace format, its writer and its reader. See docs/reference/trace-format.md."""
