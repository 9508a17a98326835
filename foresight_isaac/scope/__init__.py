"""SCOPE: diffusion modes wrapped in calibrated Gaussian tubes, for any [T, d] trajectory."""
