# Two images, padded to their common size rounded up to a multiple of 32. The pad amounts are tensors.
def forward(self, a: "f32[3, h0, w0]", b: "f32[3, h1, w1]"):
    sizes = torch.tensor([[a.size(1), a.size(2)], [b.size(1), b.size(2)]])
    target = (sizes.amax(0) + 31).div(32, rounding_mode="floor") * 32
    spare = target - sizes
    padded_a = torch.nn.functional.pad(a, [0, spare[0, 1], 0, spare[0, 0]])
    padded_b = torch.nn.functional.pad(b, [0, spare[1, 1], 0, spare[1, 0]])
    batch = torch.stack([padded_a, padded_b])
    return (batch,)
