"""Jobs that combine training and evaluation: `ppcl train`, `ppcl run`, `ppcl sweep` and `ppcl demo`."""
