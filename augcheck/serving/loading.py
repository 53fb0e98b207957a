"""Open a saved classifier to serve it."""

import shutil
from contextlib import suppress
from pathlib import Path

from augcheck.learners.classifier import Classifier
from augcheck.learners.light.folder import NeedsTorch
from augcheck.learners.saved import NUMPY, load_classifier
from augcheck.serving.hub import model_folder
from augcheck.terminal.console import quiet


def open_classifier(model: str | Path, precision: str = "fp32", for_few_texts: bool = False) -> Classifier:
    """NumPy runs it if it can, unless half precision or a GPU make up for the seconds that torch takes to start."""
    folder = model_folder(model)
    if precision == "fp32" and (for_few_texts or not shutil.which("nvidia-smi")):
        with suppress(NeedsTorch):
            return load_classifier(folder, NUMPY)
    with quiet():
        return load_classifier(folder, precision)
