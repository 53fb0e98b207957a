"""What a study adds to the training rows: methods, their catalogue, and the rows that they make."""
