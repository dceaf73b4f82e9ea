"""Training components that methods share: the loop, losses, prototypes and augmentation."""
