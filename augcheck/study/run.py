"""Start a study: check its folder, say what it will do, and record its design."""

from augcheck.arms.preview import preview
from augcheck.nn.hardware import cpu_only
from augcheck.study import describe, folder
from augcheck.study.execution import Execution
from augcheck.study.local import LocalExecutor
from augcheck.study.plan import Study
from augcheck.study.result import StudyResult
from augcheck.study.slurm import SlurmExecutor
from augcheck.terminal.console import say


def carry_out(study: Study, command: str = "") -> StudyResult:
    """`command` is what the report tells the user to run again, if it cannot tell yet."""
    with cpu_only(study.settings.trainer_flags.get("use_cpu", False)):
        args = study.settings.study
        if args.preview:
            for task in study.tasks.values():
                for name in task.methods:
                    preview(task.corpus, task.augmenter(name), args.preview)
            return StudyResult()
        if not args.dry_run:  # that works whatever the folder holds, since it touches nothing
            folder.check(study)
        describe.precheck(study)
        executor = None if args.dry_run else _executor(study)
        say("\n".join(describe.describe(study)))
        if executor is None:
            return StudyResult()
        describe.download(study)
        folder.commit_to_design(study)
        try:
            return Execution(study, executor, command).run()
        finally:
            executor.close()


def _executor(study: Study) -> LocalExecutor | SlurmExecutor:
    args, machine = study.settings.study, study.machine
    if machine.is_cluster:
        return SlurmExecutor(args.output_dir, study.workers, args.slurm_args)
    return LocalExecutor(study.workers, max(1, machine.threads // study.workers), machine.gpus)
