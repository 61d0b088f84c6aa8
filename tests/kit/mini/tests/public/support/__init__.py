def descent(case, lr):
    def scenario(SGD):
        [weight] = case.parameters((2, 3))
        optimizer = SGD([weight], lr=lr)
        for step in (1, 2):
            weight.grad = case.randn(2, 3)
            optimizer.step()
            yield f"step {step}", weight

    return scenario
