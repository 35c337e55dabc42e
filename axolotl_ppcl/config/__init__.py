"""The recipe's schema and its validation. Nothing here imports Axolotl."""
