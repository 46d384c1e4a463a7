"""Measures how close to float the models stay that qfuse-quantize makes."""
