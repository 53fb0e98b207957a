"""The rival's side of against_setfit.py: train SetFit, label a file, and print the seconds until it was trained."""

import sys
import tempfile
import time

import pandas
import psutil
from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

encoder, iterations, train_file, input_file, output_file = sys.argv[1:]
train, rows = (pandas.read_csv(file, dtype=str, keep_default_na=False) for file in (train_file, input_file))
codes, classes = pandas.factorize(train["label"])

with tempfile.TemporaryDirectory() as folder:
    model = SetFitModel.from_pretrained(encoder)
    arguments = TrainingArguments(folder, num_iterations=int(iterations), save_strategy="no", report_to="none")
    Trainer(model, arguments, Dataset.from_dict({"text": list(train["text"]), "label": codes})).train()
    seconds = time.time() - psutil.Process().create_time()
rows.assign(prediction=classes[model.predict(list(rows["text"]), as_numpy=True)]).to_csv(output_file)
print(f"\n{seconds}")
