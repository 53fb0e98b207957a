"""The rivals' side of rivals.py: train one, label a file, and print the seconds until it was trained."""

import os
import sys
import tempfile
import time
from contextlib import chdir

import pandas
import psutil


def setfit(encoder, texts, labels):
    """With the 20 rounds of pairs that its paper uses."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(encoder)
    arguments = TrainingArguments("setfit", num_iterations=20, save_strategy="no", report_to="none")
    Trainer(model, arguments, Dataset.from_dict({"text": texts, "label": labels})).train()
    return model


def autointent(encoder, texts, labels):
    from autointent import Dataset, Pipeline
    from autointent.configs import SentenceTransformerEmbeddingConfig

    pipeline = Pipeline.from_preset("classic-light")
    pipeline.set_config(SentenceTransformerEmbeddingConfig(model_name=encoder))
    rows = [{"utterance": text, "label": label} for text, label in zip(texts, labels, strict=True)]
    pipeline.fit(Dataset.from_dict({"train": rows}), refit_after=True)
    return pipeline


name, encoder, train_file, input_file, output_file = sys.argv[1:]
train, rows = (pandas.read_csv(file, dtype=str, keep_default_na=False) for file in (train_file, input_file))
codes, classes = pandas.factorize(train["label"])
with tempfile.TemporaryDirectory() as folder, chdir(folder):
    os.environ["AUTOINTENT_CACHE_DIR"] = folder  # or a second run would find the embeddings of the first
    model = {"SetFit": setfit, "AutoIntent": autointent}[name](encoder, list(train["text"]), codes.tolist())
    seconds = time.time() - psutil.Process().create_time()
    predicted = model.predict(list(rows["text"]))
rows.assign(prediction=["" if code is None else classes[int(code)] for code in predicted]).to_csv(output_file)
print(f"\n{seconds}")
