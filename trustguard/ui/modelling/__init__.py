"""The Data, Train, GAN and Models pages."""
