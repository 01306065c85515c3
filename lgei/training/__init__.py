"""Training sets and training loops for the shipped models, and fine-tuning."""
