"""Start a study: check its folder, say what it will do, and record its design."""

from dataclasses import replace
from pathlib import Path

from augcheck.arms.preview import preview
from augcheck.errors import require, some
from augcheck.io import store
from augcheck.report import output
from augcheck.study import best, describe, scheduler
from augcheck.study.budget import Budget
from augcheck.study.conductor import Conductor
from augcheck.study.costs import in_words
from augcheck.study.design import FILE, read_design, write_design
from augcheck.study.ledger import Ledger
from augcheck.study.local import LocalExecutor
from augcheck.study.plan import Study
from augcheck.study.result import StudyResult
from augcheck.study.slurm import SlurmExecutor
from augcheck.terminal.console import say


def carry_out(study: Study, command: str = "") -> StudyResult:
    """`command` is what the report tells the user to run again, if it cannot tell yet."""
    args = study.settings.study
    if args.preview:
        for workspace in study.workspaces.values():
            for name in workspace.methods:
                preview(workspace.corpus, workspace.augmenter(name), args.preview)
        return StudyResult()
    if args.dry_run:  # whatever the folder holds, since nothing in it is touched
        unchecked = replace(args, overwrite=True)
        for workspace in study.workspaces.values():
            workspace.settings = replace(workspace.settings, study=unchecked)
        describe.precheck(study)
        say("\n".join([*describe.describe(study), _work_ahead(study, Ledger(study))]))
        return StudyResult()

    _check_folder(study)
    describe.precheck(study)
    executor = _executor(study)
    ledger = Ledger(study)
    say("\n".join([*describe.describe(study), _work_ahead(study, ledger)]))
    describe.download(study)
    _commit_to_design(study)
    try:
        return Conductor(study, ledger, executor, command).run()
    finally:
        executor.close()


def _executor(study: Study) -> LocalExecutor | SlurmExecutor:
    args, machine = study.settings.study, study.machine
    if machine.is_cluster:
        return SlurmExecutor(args.output_dir, study.workers, args.slurm_args)
    return LocalExecutor(study.workers, max(1, machine.threads // study.workers), machine.gpus)


def _check_folder(study: Study) -> None:
    """Refuse now what would otherwise be refused after the work."""
    args = study.settings.study
    folder = Path(args.output_dir)
    output.check_folder(folder / "report", args.latex)
    for workspace in study.workspaces.values():
        store.find(workspace.best_dir, best.KIND)
    earlier = read_design(folder)
    if earlier and not args.overwrite:
        changed = [task for task, data in study.design.data.items() if earlier.data.get(task, data) != data]
        require(
            not changed,
            f"The input has changed since {folder} was made from it ({some(changed)}). "
            "Choose another --output_dir, or add --overwrite.",
        )


def _commit_to_design(study: Study) -> None:
    """Arms that earlier commands tried on the same data still count, or dropping losers would make a winner."""
    folder = Path(study.settings.study.output_dir)
    folder.mkdir(parents=True, exist_ok=True)
    with store.locked(folder / FILE):
        earlier = read_design(folder)
        if earlier and earlier.data.items() & study.design.data.items():
            ours = study.design.tried()
            study.design = replace(study.design, earlier_arms=[arm for arm in earlier.tried() if arm not in ours])
        write_design(study.design, folder)


def _work_ahead(study: Study, ledger: Ledger) -> str:
    args, budget = study.settings.study, Budget(study)
    keys = scheduler.likely_runs(study.design)
    if args.seeds is None:
        ledger = Ledger(study)  # a race may never ask for some of these runs, and then they must stay out of its report
    jobs = ledger.jobs_for(keys)
    seconds = budget.whole_command(jobs)
    if args.seeds is None:
        work = f"The arms race until the answer is decided, for at most {args.time_budget:g} min."
        seconds = min(seconds, budget.seconds)
    else:
        work = f"Seeds: {args.seeds}. {len(keys):,} runs, {sum(len(job.keys) for job in jobs):,} still to do."
    return f"{work} Time: about {in_words(seconds)}, after downloads."
