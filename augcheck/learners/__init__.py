"""The classifiers that a study compares: TF-IDF, a frozen encoder and fine-tuned models, behind one interface."""
