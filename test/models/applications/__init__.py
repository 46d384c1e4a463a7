"""Whole applications: voices, speech recognition, detectors, a recurrent network and a U-Net."""
