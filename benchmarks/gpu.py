"""Everything that needs a GPU: the tests marked `gpu`, then the fine-tuning benchmark. Nothing is downloaded.

Other flags go to finetune.py.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import finetune
from timing import ROOT

from augcheck.terminal import commands

TEST_FILES = ["tests/test_fast_path.py", "tests/test_gpu.py"]


def main():
    os.environ["HF_HUB_OFFLINE"] = "1"
    commands.quieten_libraries()
    import torch

    if not torch.cuda.is_available():
        sys.exit("PyTorch sees no CUDA device here.")
    precisions = ["fp16", "bf16"] if torch.cuda.get_device_capability() >= (8, 0) else ["fp16"]
    args = finetune.parse(["--random_weights", "--precision", *precisions, *sys.argv[1:]])
    pytest = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-m", "gpu"]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    tests = [subprocess.Popen([*pytest, file], cwd=ROOT, **output) for file in TEST_FILES]
    with tempfile.TemporaryDirectory() as folder:
        # The models are built while the tests run. Timing starts once the tests have left the card.
        inputs = finetune.load_inputs(args)
        models = finetune.find_models(args, inputs, Path(folder))
        for process in tests:
            print(process.communicate()[0], flush=True)
        finetune.print_tables(args, inputs, models)
    if any(process.returncode for process in tests):
        sys.exit("GPU tests failed. See above.")


if __name__ == "__main__":
    main()
