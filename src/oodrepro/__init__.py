"""A reproducibility benchmark for Deep Verifier Networks and the variational Dirichlet method."""
