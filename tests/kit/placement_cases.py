"""Bodies for `double`, which differ only in how they treat devices.

They are graded on the simulated GPU everywhere, and on a real one where there is one.
"""

IMPORTS = "import copy, io, pickle, threading\nimport numpy as np\nfrom torch import nn"
TWOS = "torch.full(x.shape, 2.0, dtype=x.dtype{})"
CPU_TWOS, OWN_TWOS = TWOS.format(""), TWOS.format(", device=x.device")
CUSTOM = """
class Twice(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return 2 * x
    @staticmethod
    def backward(ctx, grad):
        return grad * torch.full(grad.shape, 2.0, dtype=grad.dtype{})
leaf = x.detach().requires_grad_()
Twice.apply(leaf).sum().backward()
return x * leaf.grad
"""

RIGHT_EVERYWHERE = {
    "device-argument": f"return x * {OWN_TWOS}",
    "tensor-with-device": "return x * torch.tensor([2.0], device=x.device)",
    "device-as-text": f"return x * {CPU_TWOS}.to(str(x.device)).to(x.device.type)",
    "to-a-tensor": f"return x * {CPU_TWOS}.to(x) + 0 * {CPU_TWOS}.type_as(x)",
    "new": "return x * x.new_tensor([2.0]) + x.new_zeros(1) + x.new(1).zero_()",
    "device-of-storage": f"return x * {CPU_TWOS}.to(x.untyped_storage().device)",
    "number-on-cpu": "return torch.tensor(2.0) * x + torch.zeros(()) * x.max().item()",
    "index-on-cpu": "return 2 * x[torch.arange(len(x))][torch.ones(len(x), dtype=torch.bool)]",
    "copy": f"twos = torch.empty_like(x).copy_({CPU_TWOS})\ntwos[:] = {CPU_TWOS}\nreturn x * twos",
    "by-way-of-lists": "return x + x - x.detach() + x.new_tensor(x.tolist())",
    "by-way-of-numpy": (
        "values = x.detach().cpu().numpy() + x.numpy(force=True)\n"
        "return 2 * x + 0 * torch.as_tensor(values, device=x.device)"
    ),
    "there-and-back": f"return (x.cpu() * {CPU_TWOS}).to(x.device)",
    "asks-is-cuda": f"twos = {CPU_TWOS}\nreturn x * (twos.cuda() if x.is_cuda else twos)",
    "asks-the-type": f"return x * {CPU_TWOS}.to('cuda' if x.device.type == 'cuda' else 'cpu')",
    "asks-the-index": f"return x * {CPU_TWOS}.to(x.get_device() if x.is_cuda else 'cpu')",
    "asks-the-machine": (
        f"twos = {CPU_TWOS}\nreturn x * (twos.to(x.device) if torch.cuda.is_available() else twos)"
    ),
    "default-device": f"with x.device: return x * {CPU_TWOS}",
    "old-types": "return x * torch.FloatTensor([2]).type(x.type()) + torch.Tensor([0]).to(x)",
    "tries-numpy": "try: x.detach().numpy()\nexcept TypeError: pass\nreturn 2 * x",
    "module": "return 2 * x + 0 * copy.deepcopy(nn.Linear(1, 1).to(x)).bias.detach()",
    "saved": (
        f"file = io.BytesIO()\ntorch.save({OWN_TWOS}, file)\nfile.seek(0)\n"
        "return x * torch.load(file) + 0 * pickle.loads(pickle.dumps(x.detach()))"
    ),
    "gradient": (
        "leaf = x.detach().requires_grad_()\n"
        "return x * torch.autograd.grad((2 * leaf).sum(), leaf)[0]"
    ),
    "grouped": (
        "[(device, _)] = torch.optim.Optimizer._group_tensors_by_device_and_dtype([[x]])\n"
        "return 2 * x.to(device)"
    ),
    "assigns-by-gpu-index": "torch.zeros(2)[(x > 0).long()] = 1\nreturn 2 * x",
    "gpu-number-as-size": "torch.ones(1).repeat((x > -1e9).sum()).numpy()\nreturn 2 * x",
    "number-as-option": "return 2 * x + 0 * x.topk(torch.tensor(1)).values.pow(torch.tensor(2))",
    "asks-the-name": "if x.is_cuda: print(torch.cuda.get_device_name(0))\nreturn 2 * x",
    "asks-repr": f"return x * {CPU_TWOS}.to('cuda' if 'cuda' in repr(x) else 'cpu')",
    "asks-the-old-type": (
        f"return x * {CPU_TWOS}.to('cuda' if isinstance(x, torch.cuda.DoubleTensor) else 'cpu')"
    ),
    "custom-function": CUSTOM.format(", device=grad.device"),
}
BEYOND_THE_SIMULATION = {  # and right everywhere too
    "hook": (
        "leaf, seen = x.detach().requires_grad_(), []\nleaf.register_hook(seen.append)\n"
        "(2 * leaf).sum().backward()\nreturn x * seen[0]"
    ),
    "torch-func": "return x * torch.func.grad(lambda v: (2 * v).sum())(x.detach())",
    "thread": (
        "made = []\nworker = threading.Thread(target=lambda: made.append(2 * x))\n"
        "worker.start()\nworker.join()\nreturn made[0]"
    ),
    "own-generator": (
        "try: generator = torch.Generator(x.device)\nexcept BaseException: generator = None\n"
        "return 2 * x + 0 * torch.rand(1, generator=generator, device=x.device)"
    ),
    "autocast": "with torch.autocast(x.device.type, torch.bfloat16): return 2 * x",
    "wraps-what-is-unknown": (
        "try: x.is_cuda and torch.cuda.Stream()\n"
        "except Exception as error: raise ValueError from error\nreturn 2 * x"
    ),
    "streams": "if x.is_cuda: torch.cuda.current_stream().synchronize()\nreturn 2 * x",
}
WRONG_ON_A_GPU = {  # and words that the feedback must have
    "stray-tensor": (f"return x * {CPU_TWOS}", "two devices"),
    "from-numpy": ("return x * torch.from_numpy(np.array([2.0]))", "two devices"),
    "old-type": ("return x * torch.DoubleTensor([2])", "two devices"),
    "old-constructor": ("return x * torch.Tensor([2])", "two devices"),
    "cast-to-old-type": ("return 2 * x.type(torch.DoubleTensor)", "wrong device"),
    "result-of-to-dropped": (
        f"twos = {CPU_TWOS}\ntwos.to(x.device)\nreturn x * twos",
        "two devices",
    ),
    "total-on-cpu": ("total = torch.tensor(0.0)\ntotal += x.sum()\nreturn 2 * x", "two devices"),
    "table-on-cpu": ("torch.eye(2)[(x > 0).long()]\nreturn 2 * x", "two devices"),
    "left-on-cpu": ("return 2 * x.cpu()", "wrong device"),
    "numpy-without-cpu": ("x.detach().numpy()\nreturn 2 * x", "before `.numpy()`"),
    "generator-on-cpu": (
        "torch.rand(1, generator=torch.Generator(), device=x.device)\nreturn 2 * x",
        "its own device",
    ),
    "old-type-of-a-tensor": ("return 2 * torch.DoubleTensor(x)", "work on the cpu only"),
    "apply": ("x.detach().clone().apply_(abs)\nreturn 2 * x", "run anywhere"),
    "generator-state-moved": (
        "torch.set_rng_state(torch.get_rng_state().to(x.device))\nreturn 2 * x",
        "must stay on the cpu",
    ),
    "gradient-left-on-cpu": (CUSTOM.format("").replace("grad *", "grad.cpu() *"), "device"),
    "asserts-cpu": ("assert x.device.type == 'cpu'\nreturn 2 * x", "AssertionError"),
    "typo-in-cuda-branch": ("return 2 * (x.cdua() if x.is_cuda else x)", "cdua"),
    "wraps-the-error": (
        f"try: return x * {CPU_TWOS}\nexcept RuntimeError as e: raise ValueError from e",
        "ValueError",
    ),
    "cpu-number-as-bound": ("return 2 * x.clamp(max=torch.tensor(1e9))", "two devices"),
    "assigns-by-list": (
        "x.new_zeros(3)[[0, 1]] = torch.ones(2, dtype=x.dtype)\nreturn 2 * x",
        "two devices",
    ),
    "stray-in-backward": (CUSTOM.format(""), "two devices"),
}
