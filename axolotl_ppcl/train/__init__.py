"""Training through Axolotl. No other package imports Axolotl.

`plugin.py` holds the hooks. `job.py` turns a recipe into a `PairSource`, and `trainer.py` trains on any such source.
"""
