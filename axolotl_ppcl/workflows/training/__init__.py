"""`ppcl train`: from labelled data to a calibrated tagger and its report, without a recipe from the user.

`plan.py` checks the input and chooses the recipe without importing torch, and `workflow.py` runs that plan.
"""
