"""Graph kernels that several subjects share."""
