# The grid of Okimura et al. (2022) under its own protocol, with the copy control and five seeds. It needs a GPU.
tasks: [mrpc, sick, sst2]
model: [bert-large-cased, gpt2-medium]
method: [all]
strategy: [1-step, 2-step]
train_fraction: [0.1, 0.5, 1.0]
seeds: 5
stopping: patience
