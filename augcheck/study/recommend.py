"""The command that trains and saves the model which a study recommends."""

import shlex
from dataclasses import replace

from augcheck.report import analysis
from augcheck.report.verdicts import mean_f1
from augcheck.study.arguments import as_flags, changed
from augcheck.study.plan import Study


def commands_for(study: Study, report: analysis.Report) -> list[str]:
    """For each corpus at the largest fraction: the model whose recommended arm scores best."""
    commands = []
    for corpus in study.corpora:
        jobs = [job for job in study.runs if job.corpus is corpus and job.seed == 1]
        largest, options = max(job.fraction for job in jobs), []
        folders = {job.plan().folder.name: job for job in jobs if job.fraction == largest and job.is_finished()}
        for answer in report.answers:
            runs = answer.recommended.runs if answer.recommended else answer.comparison.baseline
            if 1 in runs and runs[1].folder in folders:
                options.append((mean_f1(runs), runs[1].folder))
        data = study.settings.data
        if options and (data.sources or study.settings.study.tasks):
            job = folders[max(options)[1]]
            data = data if data.sources else replace(data, task=corpus.name)
            flags = {"model": job.model, **changed(data), **changed(job.arguments()), **changed(study.settings.hyper)}
            words = as_flags(flags | study.settings.trainer_flags)
            commands.append(f"accelerate launch -m run_finetune {shlex.join(words)} --save_model")
    return commands
