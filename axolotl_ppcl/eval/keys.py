"""The keys under which a report holds its sets of examples and its models."""

# The unperturbed set. Each set of twins is named after its perturbation or its file.
CLEAN = "clean"
# The roles of the evaluated models.
MODEL, BASELINE = "model", "baseline"
