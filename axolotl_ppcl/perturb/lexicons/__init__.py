"""The dictionaries and word statistics that perturbation kinds use."""
