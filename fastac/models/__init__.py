"""Problems: validated, frozen descriptions; the built-in ones; file readers."""
