"""Formatting records, for the console and the text log."""

import math
from collections.abc import Sequence
from datetime import datetime

from a3c.runs.records import Record


def clock(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    return f"{minutes // 60:02d}h {minutes % 60:02d}m {second:02d}s"


def figure(value: float | None, decimals: int = 1, separator: str = ",") -> str:
    """With at least so many decimals, and at least three significant digits."""
    if value is None:
        return "-"
    if value and math.isfinite(value):
        decimals = max(decimals, 2 - math.floor(math.log10(abs(value))))
    return f"{value:.2e}" if decimals > 8 else f"{value:{separator}.{decimals}f}"


def action_mode(sampled: bool | None) -> str:
    return "sampled" if sampled else "greedy"


def score_text(
    score: float, interval: Sequence[float], episodes: int, sampled: bool | None, truncated: int
) -> str:
    low, high = map(figure, interval)
    played = count(episodes, f"fresh {action_mode(sampled)} episode")
    return f"{figure(score)} (95% interval {low} to {high}, {played}{_truncated(truncated)})"


def _truncated(episodes: int) -> str:
    return f", {episodes} truncated" if episodes else ""


def best_text(record: Record, score: float) -> str:
    """Of an `eval` or `run_ended` record. Those of format 1 have no interval."""
    if not record.get("best_interval"):
        return figure(score)
    interval, episodes, sampled = (record[f"best_{k}"] for k in ("interval", "episodes", "sampled"))
    return score_text(score, interval, episodes, sampled, record.get("best_truncated", 0))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def job_name(worker: int | str) -> str:
    return f"worker {worker}" if isinstance(worker, int) else f"the {worker}"


def log_line(text: str) -> str:
    now = datetime.now()
    return f"{now:%Y-%m-%d %H:%M:%S},{now.microsecond // 1000:03d} : {text}\n"


def episode_line(seconds: float, score: float, length: int, mean: float) -> str:
    """The same line as rl_a3c_pytorch writes, because users parse it."""
    return (
        f"Time {clock(seconds)}, episode reward {float(score)}, "
        f"episode length {length}, reward mean {figure(mean, 4, '')}"
    )


def success(record: Record) -> str:
    return "" if record.get("success_rate") is None else f"  success {record['success_rate']:.1%}"


def by_machine(record: Record) -> str:
    speeds = [f"{speed:,}" for speed in record.get("machine_speeds", ())]
    return f" ({' + '.join(speeds)})" if speeds else ""


def starting(record: Record) -> str | None:
    """What a `train` record says until the first rollout has been collected."""
    if "environments_ready" not in record:
        return None
    ready, wanted = record["environments_ready"], record["environments"]
    if ready < wanted:
        return f"starting: {ready:,} of {wanted:,} environments are ready"
    return "collecting the first rollout"


def policy_figures(record: Record) -> dict[str, str]:
    """What a `train` record says of the policy, by name. That depends on the algorithm."""
    names = {"entropy": "entropy", "q_mean": "mean Q-value", "epsilon": "epsilon"}
    return {name: figure(record[key]) for key, name in names.items() if key in record}


def train_line(record: Record) -> str:
    if text := starting(record):
        return f"{clock(record['time'])}  {text}"
    return (
        f"{clock(record['time'])}  step {record['step']:,}  "
        f"{record['steps_per_second']:,.0f} steps/s{by_machine(record)}  "
        f"training return {figure(record['score'])}{success(record)}  "
        f"{'  '.join(f'{k} {v}' for k, v in policy_figures(record).items())}  lr {record['lr']:.2g}"
    )


def eval_line(record: Record) -> str:
    truncated = _truncated(record["truncated"])
    played = f"{action_mode(record['sampled'])} " if "sampled" in record else ""
    return (
        f"{clock(record['time'])}  step {record['step']:,}  evaluation {figure(record['mean'])} "
        f"({count(len(record['scores']), f'{played}episode')}{truncated}){success(record)}  "
        f"best {best_text(record, record['best'])}"
    )


def reference_line(start: Record) -> str | None:
    if start["random_score"] is None:
        return None
    return f"random play scores {start['random_score']:,}, a human {start['human_score']:,}"


def environment_line(facts: Record) -> str:
    parts = [f"actions {facts['action_space']}", f"time limit {facts['episode_cap']:,} steps"]
    if facts["game"]:
        skips, crop, grey = facts["skip"], facts["crop"], facts.get("player_grey")
        parts = [
            f"game {facts['game']}",
            f"skip {skips[0]}" if len(skips) == 1 else f"skip {skips[0]}-{skips[-1]} at random",
            f"sticky actions {facts['sticky']:g}",
            f"crop rows {crop[0]}-{crop[1]}" if crop else "no crop",
            *([] if grey is None else [f"player's grey level {grey}"]),
            *parts,
        ]
    else:
        parts = [f"observations {facts['observations']}", *parts]
    parts += ["action masks"] * bool(facts.get("action_masks"))
    parts += [f"wrapper {wrapper}" for wrapper in facts.get("wrappers", ())]
    line = f"{facts['env']}: {', '.join(parts)}"
    if ignored := facts.get("ignored_observations"):
        line += f"\nLeft out of the observations, since no network takes them: {', '.join(ignored)}"
    return line


def notice(record: Record) -> str | None:
    """The text of a warning, or of an event that users should see."""
    if record["kind"] == "warning":
        return f"WARNING ({record['code']}): {record['message']}"
    event = record.get("event")
    if event == "run_started":
        lines = [
            environment_line(record),
            f"Preset {record['preset']}: {count(record['workers'], 'worker')} of "
            f"{count(record['envs_per_worker'], 'environment')} "
            f"{'with a predictor and a learner ' if record.get('mode') == 'ga3c' else ''}"
            f"on {', '.join(record['devices'])}, "
            f"algorithm {record['algorithm']}, "
            f"encoder {record['encoder']}, "
            f"{record['parameters']:,} parameters, "
            f"seed {record['seed']}",
            record["machines"] > 1 and f"This is machine 0 of {record['machines']}",
            (line := reference_line(record)) and f"Reference: {line}",
            record["loaded"] and f"Starting from the weights of {record['loaded']}",
            record["resumed"] and f"Resuming from step {record['step']:,}",
            f"Run folder: {record['folder']}",
        ]
        return "\n".join(filter(None, lines))
    if event == "worker_died":
        text = f"WARNING: {job_name(record['worker'])} (pid {record['pid']}) {record['cause']}."
        text += " Restarting it." if record["restart"] else ""
        return text + (f"\n{record['stack']}" if record["stack"] else "")
    if event == "final_evaluation":
        return (
            f"Evaluating the final weights: {count(record['episodes'], 'episode')} and "
            f"{count(record['episode_steps'], 'step')} so far, at most {record['seconds_left']} s "
            "more. Ctrl-C skips the rest."
        )
    if event == "target_confirmed":
        return (
            f"The target of {figure(record['target'])} is confirmed: the best model averaged "
            f"{figure(record['mean'])} over {record['episodes']} further episodes."
        )
    if event == "run_ended":
        text = f"Stopped ({record['stop_reason']}) at step {record['step']:,}"
        text += f" after {clock(record['time'])}."
        if record["best_score"] is not None:
            text += f" Best score {best_text(record, record['best_score'])}."
        if errors := record.get("env_errors"):
            text += f" Exceptions in the environment cost {count(errors, 'episode')}."
        return text + (f"\nBest model: {record['best_model']}" if record["best_model"] else "")
    return None
