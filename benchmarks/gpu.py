"""Everything that needs a GPU: the tests marked `gpu`, then the fine-tuning benchmark. Nothing is downloaded.

Other flags go to finetune.py.
"""

import os
import subprocess
import sys

import torch
from timing import HERE, ROOT

if not torch.cuda.is_available():
    sys.exit("PyTorch sees no CUDA device here.")
os.environ["HF_HUB_OFFLINE"] = "1"
precisions = ["fp16", "bf16"] if torch.cuda.get_device_capability() >= (8, 0) else ["fp16"]
commands = [
    ["-m", "pytest", "-q", "--tb=short", "-m", "gpu", "tests/test_fast_path.py", "tests/test_gpu.py"],
    [HERE / "finetune.py", "--random_weights", "--precision", *precisions, *sys.argv[1:]],
]
# One after the other, since the largest tests and the timings each need the whole card.
statuses = [subprocess.call([sys.executable, *command], cwd=ROOT) for command in commands]
if any(statuses):
    sys.exit("The GPU tests or the benchmark failed. See above.")
