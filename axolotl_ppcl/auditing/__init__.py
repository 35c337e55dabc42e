"""`ppcl audit`: calibration, adversarial attacks, weak groups, slot shortcuts and backdoor triggers."""
