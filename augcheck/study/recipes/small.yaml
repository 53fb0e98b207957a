# For a CPU: BERT-tiny, T5 models for translation, and small models on a sample for strength.
model: [google/bert_uncased_L-2_H-128_A-2]
forward_model: google-t5/t5-small
backward_model: google/flan-t5-base
sbert_model: sentence-transformers/all-MiniLM-L6-v2
bertscore_model: roberta-base
strength_rows: 200
