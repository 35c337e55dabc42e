"""`ppcl suggest`: active learning, which selects the unlabelled utterances that are most worth labelling."""
