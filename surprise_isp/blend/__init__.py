"""The model behind ISPPlus: a baseline plus a learned blend of neighbourhood and latent terms."""
