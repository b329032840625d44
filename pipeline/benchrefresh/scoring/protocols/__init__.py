"""How a model is asked a question, and how its answer is read."""
