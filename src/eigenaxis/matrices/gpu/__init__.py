"""The PyTorch back end. The same code runs on a GPU and on CPU tensors."""
