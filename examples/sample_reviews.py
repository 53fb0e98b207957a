"""Write the demo's files into a folder: 500 labelled film reviews, and 2,000 others to check a model on.

They are drawn from the sentence polarity dataset of Pang and Lee (2005), CC BY 4.0.
"""

import random
import sys
from pathlib import Path

from augcheck.data.tasks import load_task
from augcheck.io.writing import write_table

corpus = load_task("polarity", None)
rows = random.Random(0).sample(corpus.train, 2_500)
for name, part in ("reviews.csv", rows[:500]), ("reviews.outside.csv", rows[500:]):
    columns = {"text": [row.text for row in part], "label": [corpus.target.name(row.label) for row in part]}
    write_table(columns, Path(sys.argv[1], name))
