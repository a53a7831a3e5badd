"""Saving the right model when a run stops, also when the final weights were never evaluated."""

from dataclasses import replace

from a3c.runs import dat, models, selection
from a3c.runs.checkpoint import Checkpoint
from a3c.runs.folder import RunFolder
from a3c.runs.formatting import action_mode, figure, score_text
from a3c.runs.selection import Estimate
from a3c.settings import Settings


def save_final_model(
    final: Checkpoint,
    folder: RunFolder,
    settings: Settings,
    evaluated_step: int,
    training: tuple[float, float] | None,
    trained: bool,
) -> dict[str, str]:
    """Call it once the evaluator has ended. `evaluated_step` is that of its latest evaluation, and
    `training` the recent training return with its standard error. Returns warnings, by code."""
    before = best = dat.load(folder.best) if folder.best.exists() else None
    warnings = {}
    if best is None or _is_outdated(best, final, evaluated_step, training):
        if best and best.evaluation:
            dat.save(best, folder.evaluated)
        # The training episodes were sampled, so that is how these weights are known to score.
        sampled = bool(before and training) if settings.sample is None else settings.sample
        best = replace(final, provisional=True, sampled=sampled)
        dat.save(best, folder.best)
        if trained:
            warnings["not_evaluated"] = _explanation(best, before, training, folder)
    if trained and (settings.save_max or best.provisional):
        # The evaluator may have been stopped between its two saves.
        note = models.offer(
            best,
            settings.save_model_dir,
            best_only=True,
            beaten=[before.fingerprint] if before else [],
            action_mode_is_fixed=settings.sample is not None,
        )
        if note:
            warnings["model_kept"] = note
    return warnings


def _is_outdated(
    best: Checkpoint, final: Checkpoint, evaluated_step: int, training: tuple[float, float] | None
) -> bool:
    if not (evaluation := best.evaluation):
        return final.step > best.step
    score = Estimate(evaluation.score, *evaluation.interval or (evaluation.score,) * 2)
    return selection.is_outdated(score, evaluated_step, final.step, training)


def _explanation(
    best: Checkpoint,
    before: Checkpoint | None,
    training: tuple[float, float] | None,
    folder: RunFolder,
) -> str:
    text = f"best.dat holds the final weights, of step {best.step:,}, which were not evaluated."
    if training:
        text += (
            f" Their recent training episodes, which are sampled, averaged {figure(training[0])}."
        )
    if before and (old := before.evaluation):
        score = figure(old.score)
        if old.interval:
            score = score_text(old.score, old.interval, old.episodes, before.sampled, old.truncated)
        text += f" The best evaluated model, of step {before.step:,}, scored {score}"
        text += f", and is now {folder.evaluated.name}."
    return (
        f"{text} `a3c eval` scores best.dat, with {action_mode(best.sampled)} actions by default."
    )
