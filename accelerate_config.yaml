# One NVIDIA V100. The launcher reads this file only when told:
#   accelerate launch --config_file accelerate_config.yaml run_finetune.py ...
compute_environment: LOCAL_MACHINE
distributed_type: "NO"
num_machines: 1
num_processes: 1
mixed_precision: fp16
use_cpu: false
