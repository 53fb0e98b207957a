# For your own data on a GPU.
model: [roberta-base]
strength_rows: 2000
