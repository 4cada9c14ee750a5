"""Linear algebra and linear programming in exact arithmetic."""
