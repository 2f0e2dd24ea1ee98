"""The experiments of Gosavi (2014) and of Kimura and Kobayashi (1998), one to a module."""
