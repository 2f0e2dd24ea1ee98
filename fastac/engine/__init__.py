"""One run: its loop, its settings and a thin driver."""
