"""The society benchmark: three agents, one of whom loses its persona, each cut off and brought back."""
