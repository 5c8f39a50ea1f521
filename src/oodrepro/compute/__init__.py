"""The device, batches, and tensors that lie in a file."""
