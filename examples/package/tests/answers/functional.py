def log_softmax(x, dim):
    return x - x.logsumexp(dim, keepdim=True)
