"""Datasets, training, the GAN and the model registry."""
