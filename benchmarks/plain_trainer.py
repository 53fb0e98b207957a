"""The rival: fine-tuning as a careful user writes it with Trainer's stock flags."""

import argparse
import csv
import tempfile
from pathlib import Path

import transformers as tf
from datasets import Dataset
from sklearn.metrics import f1_score

parser = argparse.ArgumentParser()
for name in "model", "train_file", "validation_file", "test_file", "extra_file", "stage1_file", "precision":
    parser.add_argument(f"--{name}")
parser.add_argument("--variant", choices=["dynamic", "grouped", "run_glue"], default="grouped")
parser.add_argument("--num_train_epochs", type=float)
parser.add_argument("--learning_rate", type=float)
parser.add_argument("--seed", type=int, default=1)
args = parser.parse_args()
glue = args.variant == "run_glue"  # padded to 128, in float32

tf.set_seed(args.seed)
tokenizer = tf.AutoTokenizer.from_pretrained(args.model)
tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
model = tf.AutoModelForSequenceClassification.from_pretrained(args.model, pad_token_id=tokenizer.pad_token_id)


def load(*files):
    rows = [row for file in files if file for row in csv.DictReader(Path(file).read_text("utf-8").splitlines())]
    texts = [[row[column] for row in rows] for column in ("text", "text_pair") if column in rows[0]]
    encoded = tokenizer(
        *texts, truncation=True, max_length=128 if glue else 512, padding="max_length" if glue else False
    )
    return Dataset.from_dict({**encoded, "label": [int(row["label"]) for row in rows]})


def macro_f1(output):
    return {"f1": f1_score(output.label_ids, output.predictions.argmax(-1), average="macro")}


validation = load(args.validation_file)
for files in [[args.stage1_file]] * bool(args.stage1_file) + [[args.train_file, args.extra_file]]:
    with tempfile.TemporaryDirectory() as folder:
        training = tf.TrainingArguments(
            folder,
            seed=args.seed,
            learning_rate=args.learning_rate,
            num_train_epochs=args.num_train_epochs,
            warmup_steps=0.05,
            per_device_train_batch_size=32,
            per_device_eval_batch_size=32,
            train_sampling_strategy="group_by_length" if args.variant == "grouped" else "random",
            bf16=args.precision == "bf16" and not glue,
            fp16=args.precision == "fp16" and not glue,
            use_cpu=not tf.utils.is_torch_cuda_available(),
            eval_strategy="epoch",
            save_strategy="best",
            save_only_model=True,
            load_best_model_at_end=True,
            metric_for_best_model="f1",
            disable_tqdm=True,
        )
        trainer = tf.Trainer(
            model,
            training,
            train_dataset=load(*files),
            eval_dataset=validation,
            processing_class=tokenizer,
            compute_metrics=macro_f1,
            callbacks=[tf.EarlyStoppingCallback(3)],
        )
        trainer.train()
print(trainer.predict(load(args.test_file)).metrics)
