"""The HDF5 trace format: what is recorded, the writer and the reader. See docs/trace-format.md."""
