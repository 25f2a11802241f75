"""stillme measures whether a language model keeps a persona."""
