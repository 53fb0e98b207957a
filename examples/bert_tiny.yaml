# The paper's grid under its own protocol, with a model small enough for two CPU cores.
tasks: [mrpc, sick, sst2]
model: [google/bert_uncased_L-2_H-128_A-2]
stopping: patience
learning_rate: 3.0e-4
forward_model: google-t5/t5-small
backward_model: google/flan-t5-base
bert_model: bert-base-cased
lm_model: xlm-roberta-base
sbert_model: sentence-transformers/all-mpnet-base-v2
bertscore_model: roberta-large
strength_rows: 100
