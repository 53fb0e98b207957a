"""The rival: stock Trainer at its fastest. Batches are grouped by length, and no checkpoint is written."""

import argparse
import csv
import tempfile
from pathlib import Path

import torch
import transformers as tf
from datasets import Dataset
from sklearn.metrics import f1_score
from transformers.trainer_pt_utils import get_length_grouped_indices

parser = argparse.ArgumentParser(description=__doc__)
for name in "model", "train_file", "validation_file", "test_file", "precision":
    parser.add_argument(f"--{name}")
parser.add_argument("--num_train_epochs", type=float)
parser.add_argument("--learning_rate", type=float)
parser.add_argument("--per_device_train_batch_size", type=int, default=32)
parser.add_argument("--num_labels", type=int, default=2)
parser.add_argument("--seed", type=int, default=1)
args = parser.parse_args()

tf.set_seed(args.seed)
tokenizer = tf.AutoTokenizer.from_pretrained(args.model)
tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
model = tf.AutoModelForSequenceClassification.from_pretrained(
    args.model, num_labels=args.num_labels, pad_token_id=tokenizer.pad_token_id, dtype=torch.float32
)


def load(file):
    rows = list(csv.DictReader(Path(file).read_text("utf-8").splitlines()))
    texts = [[row[column] for row in rows] for column in ("text", "text_pair") if column in rows[0]]
    encoded = tokenizer(*texts, truncation=True, max_length=512)
    return Dataset.from_dict({**encoded, "label": [int(row["label"]) for row in rows]})


def macro_f1(output):
    return {"f1": f1_score(output.label_ids, output.predictions.argmax(-1), average="macro")}


class Trainer(tf.Trainer):
    """Stock Trainer sorts four batches at a time in a file of 16 batches, but not at all in one of under 8.

    A short benchmark must not cost the rival its grouping, so here it always sorts at least four.
    """

    def _get_train_sampler(self, *given):
        batch = self.args.train_batch_size
        if len(self.train_dataset) >= 16 * batch:
            return super()._get_train_sampler(*given)
        return get_length_grouped_indices([len(ids) for ids in self.train_dataset["input_ids"]], batch, 4)


validation = load(args.validation_file)
with tempfile.TemporaryDirectory() as folder:
    training = tf.TrainingArguments(
        folder,
        seed=args.seed,
        learning_rate=args.learning_rate,
        num_train_epochs=args.num_train_epochs,
        warmup_steps=0.05,
        per_device_train_batch_size=args.per_device_train_batch_size,
        per_device_eval_batch_size=64,
        train_sampling_strategy="group_by_length",
        bf16=args.precision == "bf16",
        fp16=args.precision == "fp16",
        use_cpu=not torch.cuda.is_available(),
        eval_strategy="epoch",
        save_strategy="no",
        metric_for_best_model="f1",
        disable_tqdm=True,
    )
    trainer = Trainer(
        model,
        training,
        train_dataset=load(args.train_file),
        eval_dataset=validation,
        processing_class=tokenizer,
        compute_metrics=macro_f1,
        callbacks=[tf.EarlyStoppingCallback(3)],
    )
    trainer.train()
print(trainer.predict(load(args.test_file)).metrics)
