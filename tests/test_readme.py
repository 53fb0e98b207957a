"""The manual: its commands and example script at small size, its links and its results."""

import re
import runpy
import shlex
from pathlib import Path

from helpers import BERT_TINY, ROOT, finish, labelled_file, read_csv, reviews, runs, start, verdicts

from augcheck.nn.hardware import V100_INSTALL

README = (ROOT / "README.md").read_text()


def readme_commands():
    """Each script with its words. bash unrolls the loop, with functions that print a command and run nothing."""
    echoes = 'python() { echo "$@"; }; accelerate() { shift; echo "$@"; }\n'
    for block in re.findall(r"```bash\n(.*?)```", README, re.DOTALL):
        lines = finish(start("bash", "-c", echoes + block)) if "run_augment.py" in block else block
        for script, flags in re.findall(r"^(run_\w+|augcheck)(?:\.py)?(.*)", lines, re.MULTILINE):
            yield script, shlex.split(flags)


def test_the_readmes_commands_end_in_verdicts_and_a_correlation(call, tiny, data):
    smaller = {
        "run_finetune": ["--max_steps", 20, "--learning_rate", 4e-3, "--trained_layers", 1],
        "run_strength": ["--metrics", "bleu", "bertscore", "--bertscore_model", BERT_TINY],
        "augcheck": ["--model", "tfidf", "--method", "aeda", "--metrics", "bleu"],
    }
    stand_ins = {"new.csv": data[1:], "sentence-transformers/all-MiniLM-L6-v2": [tiny("bert")]}
    for script, flags in readme_commands():
        expanded = (sorted(Path().glob(word)) if "*" in word else stand_ins.get(word, [word]) for word in flags)
        is_serving = {"predict", "export"} & set(flags)
        call(script, *(word for words in expanded for word in words), *([] if is_serving else smaller.get(script, [])))
    assert [row["verdict"] in ("helps", "hurts", "unclear") for row in read_csv("report/verdicts.csv")] == [True] * 4
    assert {row["metric"] for row in read_csv("report/correlations.csv") if row["pearson"]} == {"bleu", "bertscore"}
    assert len(read_csv("study/report/verdicts.csv")) == 1 and len(read_csv("labelled.csv")) == 200
    assert Path("exported/predict.py").exists()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_readme_has_the_install_line_and_the_docs_links_lead_somewhere():
    assert "\n".join(V100_INSTALL) in README
    for page in ROOT / "README.md", *ROOT.glob("docs/*.md"):
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (page.name, file, anchor)


def test_the_shell_loop_runs_a_grid_and_skips_it_the_second_time(tiny):
    grid = {"TASKS": "polarity", "MODELS": tiny("bert"), "METHODS": "aeda", "FRACTIONS": "0.01"}
    grid |= {"FINETUNE_FLAGS": "--num_train_epochs 1", "STRENGTH_FLAGS": "--metrics bleu"}
    finish(start("bash", ROOT / "examples/reproduce_paper.sh", **grid))
    assert len(runs("paper/results")) == 3 and len(read_csv("paper/report/verdicts.csv")) == 2
    assert finish(start("bash", ROOT / "examples/reproduce_paper.sh", **grid)).count("already finished") == 3


def test_the_results_page_shows_the_committed_scores(call, capsys):
    folder = ROOT / "docs/results"
    page = (ROOT / "docs/results.md").read_text()
    for study in folder / "tenth", folder / "full":
        files = "--scores_file", study / "scores.csv", "--strength_file", study / "strength.csv"
        call("run_correlate", *files, "--output_dir", study.name)
        assert f"All {len(read_csv(f'{study.name}/scores.csv'))} runs finished" in page
    runpy.run_path(str(folder / "tables.py"), run_name="__main__")
    tables = capsys.readouterr().out.strip().split("\n\n")
    assert len(tables) == 7 and [table for table in tables if table not in page] == []


def test_the_recipes_run(call, data):
    """With TF-IDF as the only learner, to be quick."""
    page = (ROOT / "docs/recipes.md").read_text()
    rows = [(f"{text} I shall say so to everyone I meet.", label) for text, label in reviews(40, seed=1)]
    labelled_file("rows.csv", rows)
    Path("texts.txt").write_text("\n".join(text for text, _ in rows))
    commands = re.findall(r"^augcheck (.*)", page, re.MULTILINE)
    for words in map(shlex.split, commands):
        call("augcheck", *words, "--model", "tfidf", "--metrics", "bleu", "--seeds", 1)
        methods = words[words.index("--method") + 1 : -2]
        assert {method for _, _, method in verdicts(words[-1])} == set(methods)
    (code,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    names = {}
    exec(code.replace("time_budget=3", "model='tfidf', metrics='bleu'"), names)
    assert len(commands) == 3 and list(names["labelled"]["prediction"]) == list(names["frame"]["label"])
