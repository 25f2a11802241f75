"""The rows that a behavior folder stores."""
