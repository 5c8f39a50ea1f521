"""Adversarial sets, through torchattacks."""
