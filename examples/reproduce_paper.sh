#!/usr/bin/env bash
# The paper's whole grid through the four scripts: 450 fine-tunes a seed, and 36 more for the copy control.
# Started again, it skips whatever is finished. Each variable below can be set from outside, to run a part.
set -euo pipefail

read -ra tasks <<< "${TASKS:-mrpc sick sst2}"
read -ra models <<< "${MODELS:-bert-large-cased gpt2-medium}"
read -ra methods <<< "${METHODS:-all copy}"
read -ra fractions <<< "${FRACTIONS:-0.1 0.5 1.0}"
read -ra seeds <<< "${SEEDS:-1}"
read -ra augment_flags <<< "${AUGMENT_FLAGS:-}"
read -ra finetune_flags <<< "${FINETUNE_FLAGS:-}"
read -ra strength_flags <<< "${STRENGTH_FLAGS:-}"
out=${OUT:-paper}
scripts=$(dirname "$0")/..
data=(${DATA_DIR:+--data_dir "$DATA_DIR"})  # a folder with mrpc/, sick/ and sst2/; without it, the Hub

for task in "${tasks[@]}"; do
  python "$scripts/run_augment.py" --task "$task" "${data[@]}" --method "${methods[@]}" \
    --output_dir "$out/aug/$task" "${augment_flags[@]}"
  python "$scripts/run_strength.py" --augmented_data "$out/aug/$task"/* --output_dir "$out/results" "${strength_flags[@]}"
done

finetune() {
  accelerate launch "$scripts/run_finetune.py" --model "$model" --task "$task" "${data[@]}" --train_fraction "$fraction" \
    --seed "$seed" --output_dir "$out/results" "${finetune_flags[@]}" "$@"
}

for seed in "${seeds[@]}"; do
  for task in "${tasks[@]}"; do
    for model in "${models[@]}"; do
      for fraction in "${fractions[@]}"; do
        finetune
        for augmented in "$out/aug/$task"/*; do
          finetune --augmented_data "$augmented"
          finetune --stage1_data "$augmented"
        done
      done
    done
  done
done

python "$scripts/run_correlate.py" --results_dir "$out/results" --output_dir "$out/report"
